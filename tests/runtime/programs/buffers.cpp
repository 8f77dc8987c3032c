// Uses Buffer as a program written for Halide would, and prints everything that it can observe.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <set>
#include <vector>

#include "HalideBuffer.h"

using Halide::Runtime::Buffer;
using Halide::Runtime::BufferDeviceOwnership;

static void print_shape(const char *label, const halide_buffer_t &buffer) {
    std::printf("%s: type %d/%d flags %d host %d device %d", label, buffer.type.code,
                buffer.type.bits, int(buffer.flags), buffer.host != nullptr, buffer.device != 0);
    for (int d = 0; d < buffer.dimensions; d++) {
        std::printf(" [%d %d %d]", buffer.dim[d].min, buffer.dim[d].extent, buffer.dim[d].stride);
    }
    std::printf("\n");
}

static void print_values(const char *label, const Buffer<const int> &buffer) {
    std::printf("%s:", label);
    buffer.for_each_element([&](const int *position) { std::printf(" %d", buffer(position)); });
    std::printf("\n");
}

#define SHAPE(...) print_shape(#__VA_ARGS__, *(__VA_ARGS__).raw_buffer())
#define VALUES(...) (SHAPE(__VA_ARGS__), print_values(#__VA_ARGS__, __VA_ARGS__))
#define NUMBER(...) std::printf("%s: %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

static Buffer<int> ramp(const std::vector<int> &extents) {
    Buffer<int> buffer(extents);
    int next = 0;
    buffer.for_each_element([&](const int *position) { buffer(position) = next++; });
    return buffer;
}

static void constructors() {
    const halide_type_t f64 = halide_type_of<double>();
    SHAPE(Buffer<float>());
    SHAPE(Buffer<>());
    SHAPE(Buffer<float, 3>());
    SHAPE(Buffer<bool>(5));
    SHAPE(Buffer<int16_t, 2>(5, 4));
    SHAPE(Buffer<uint8_t>(2, 3, 4, 5, 6, size_t(7)));
    SHAPE(Buffer<>(f64, 3, 2));
    SHAPE(Buffer<>(f64, {3, 2}));
    SHAPE(Buffer<uint8_t>(std::vector<int>{2, 3, 4}, {2, 0, 1}));
    SHAPE(Buffer<uint8_t>::make_interleaved(5, 4, 3));
    SHAPE(Buffer<>::make_interleaved(f64, 5, 4, 3));
    SHAPE(Buffer<float, 0>::make_scalar());
    SHAPE(Buffer<>::make_scalar(f64));
    SHAPE(Buffer<float>::make_with_shape_of(ramp({4, 3, 2}).transposed(0, 1).cropped(1, 1, 2)));
    SHAPE(Buffer<float>(nullptr, 6, 4));
    NUMBER(Buffer<float>(0, 0).is_bounds_query());
    NUMBER(uintptr_t(Buffer<uint8_t>(3).data()) % 128);

    int table[2][3] = {{1, 2, 3}, {4, 5, 6}}, *first = table[0];
    const halide_dimension_t flipped[] = {{-1, 3, 1}, {7, 2, -3}};
    VALUES(Buffer<int>(table));
    VALUES(Buffer<const int>(first, 2, 3));
    VALUES(Buffer<int>(first, std::vector<int>{6}));
    VALUES(Buffer<int>(table[1], 2, flipped));
    VALUES(Buffer<int>(first, std::vector<halide_dimension_t>{{0, 2, 0}, {1, 2, 2}}));
    VALUES(Buffer<int>::make_interleaved(first, 2, 1, 3));
    VALUES(Buffer<int>::make_scalar(first));
    VALUES(Buffer<int>(*Buffer<int>(table).raw_buffer()));
    NUMBER(Buffer<int>(table[1], 2, flipped).begin() - first);
    NUMBER(Buffer<int>(table[1], 2, flipped).end() - first);
    NUMBER(Buffer<int>(table).owns_host_memory());
}

static void queries() {
    const Buffer<int> image = ramp({6, 5, 3}).cropped({{1, 4}, {2, 2}}).translated(0, -3);
    for (int n : {image.width(), image.height(), image.channels(), image.left(), image.right(),
                  image.top(), image.bottom(), image.min(1), image.extent(2), image.stride(2),
                  image.dim(0).max(), image.dimensions(), image.type().bytes(), image(0, 3, 1),
                  image(0, 3), ramp({2}).height(), ramp({2}).channels(), ramp({})()}) {
        NUMBER(n);
    }
    for (int x : image.dim(0)) NUMBER(x);
    NUMBER(image.size_in_bytes());
    NUMBER(image.number_of_elements());
    NUMBER(image.contains(-2, 2, 0));
    NUMBER(image.contains(2, 2));
    NUMBER(image.contains(std::vector<int>{1, 4, 0}));
}

static int takes_c_pointer(halide_buffer_t *buffer) { return buffer->dimensions; }
static int takes_const(Buffer<const int> &buffer) { return buffer(1, 1); }
static int takes_untyped(const Buffer<> &buffer) { return buffer.as<const int>()(2, 1); }
static int takes_fixed(Buffer<const int, 2> buffer) { return buffer(0, 1); }

static void conversions() {
    Buffer<int> image = ramp({3, 2});
    Buffer<> untyped = image;
    NUMBER(takes_c_pointer(image));
    NUMBER(takes_const(image));
    NUMBER(takes_untyped(image));
    NUMBER(takes_fixed(untyped));
    NUMBER(Buffer<float>::can_convert_from(untyped));
    NUMBER(Buffer<int, 2>::can_convert_from(untyped));
    NUMBER(Buffer<int, 3>::can_convert_from(untyped));
    untyped.as<int, 2>()(2, 1) = 50;
    VALUES(image.as_const());
    Buffer<int, 2> moved = std::move(image);
    VALUES(moved);
    NUMBER(image.data() == nullptr);
    std::vector<Buffer<int>> many(3, ramp({1, 1, 1, 1, 1, 2}));
    many.insert(many.begin(), moved);
    std::swap(many[0], many[3]);
    VALUES(many[0]);
    VALUES(many[3]);
    moved.reset();
    SHAPE(moved);
}

static void elements() {
    Buffer<int> a(3, 2), b = ramp({2, 3}).transposed(0, 1);
    a.data()[0] = 1;
    NUMBER(a.host_dirty());
    a(0, 0) = 1;
    NUMBER(a.host_dirty());
    NUMBER(a.fill(7).all_equal(7));
    a.fill([](int x, int y) { return 10 * y + x; });
    NUMBER(a.all_equal(0));
    a.for_each_value([](int &sum, int term, const int &same) { sum += term * same; }, b,
                     b.as_const());
    VALUES(a);
    a.for_each_element([](int x) { NUMBER(x); });
    a.for_each_element([](int x, int y) { NUMBER(10 * y + x); });
    a.copy_from(ramp({3, 3}).translated({1, -2}));
    a.copy_from(ramp({3, 3}).translated(0, 50));
    VALUES(a);
    VALUES(ramp({2, 2, 3}).copy_to_interleaved());
    VALUES(ramp({2, 2, 3}).copy_to_interleaved().copy_to_planar());
    VALUES(Buffer<int, 2>(a).sliced(1).embedded(0, 4));
    VALUES(Buffer<int>::make_scalar().fill(3).copy());
}

static void random_views() {
    std::mt19937 engine(1);
    const auto below = [&](int limit) { return int(engine() % unsigned(limit)); };
    for (int round = 0; round < 300; round++) {
        std::vector<int> extents(size_t(1 + below(5)));
        for (int &extent : extents) extent = 2 + below(2);
        Buffer<int> view = ramp(extents);
        for (int step = 0; step < 5 && view.dimensions() > 0; step++) {
            const int d = below(view.dimensions()), skip = below(view.extent(d));
            const int first = view.min(d) + skip, count = 1 + below(view.extent(d) - skip);
            std::vector<int> order(size_t(view.dimensions()));
            for (size_t i = 0; i < order.size(); i++) order[i] = int((i + d) % order.size());
            switch (below(12)) {
            case 0: view.crop(d, first, count); break;
            case 1: view = view.cropped(d, first, count); break;
            case 2: view.slice(d, first); break;
            case 3: view = view.sliced(d, first); break;
            case 4: view.embed(d, skip); break;
            case 5: view = view.embedded(d + 1, -skip); break;
            case 6: view.translate(d, skip - 3); break;
            case 7: view.set_min(order); break;
            case 8: view.transpose(d, below(view.dimensions())); break;
            case 9: view = view.transposed(order); break;
            case 10: view.add_dimension(); break;
            default: view.add_dimension_with_stride(skip); break;
            }
        }
        VALUES(view);
        print_values("copy", view.copy());
        long long sum = 0;
        view.for_each_value([&](int value) { sum += value; });
        NUMBER(sum);
    }
}

static int live_blocks;
static void *counting_malloc(size_t bytes) { return live_blocks++, std::malloc(bytes); }
static void counting_free(void *block) { live_blocks--, std::free(block); }

static void lifetimes() {
    Buffer<int> part;
    {
        Buffer<int> whole(nullptr, 4, 4);
        whole.allocate(counting_malloc, counting_free);
        part = whole.fill(9).sliced(1, 2);
        Buffer<int> copy = whole.copy(counting_malloc, counting_free);
        NUMBER(live_blocks);
    }
    NUMBER(live_blocks);
    Buffer<int> &same = part;
    part = same;
    VALUES(part);
    part.deallocate();
    SHAPE(part);
    NUMBER(live_blocks);
    Buffer<>::set_default_allocate_fn(counting_malloc);
    Buffer<>::set_default_deallocate_fn(counting_free);
    NUMBER((Buffer<float>(1), live_blocks));
    NUMBER(live_blocks);
    Buffer<>::set_default_allocate_fn(nullptr);
    Buffer<>::set_default_deallocate_fn(nullptr);
}

// A device that holds no data, and prints what is asked of it.
static const halide_device_interface_t *device();

static int attach(const char *call, halide_buffer_t *buffer, uint64_t handle) {
    std::printf("device: %s %d\n", call, int(handle));
    buffer->device = handle;
    buffer->device_interface = device();
    return 0;
}

static int detach(const char *call, halide_buffer_t *buffer) {
    std::printf("device: %s %d\n", call, int(buffer->device));
    buffer->device = 0;
    buffer->device_interface = nullptr;
    buffer->set_device_dirty(false);
    return 0;
}

static const halide_device_interface_t *device() {
    using Raw = halide_buffer_t;
    using Device = const halide_device_interface_t;
    static int handles;
    static halide_device_interface_t it = {};
    it.device_malloc = [](void *, Raw *b, Device *) { return attach("malloc", b, ++handles); };
    it.device_free = [](void *, Raw *b) { return detach("free", b); };
    it.device_sync = [](void *, Raw *) { return std::puts("device: sync"), 5; };
    it.copy_to_host = [](void *, Raw *b) { return b->set_device_dirty(false), 6; };
    it.copy_to_device = [](void *, Raw *b, Device *) { return b->set_host_dirty(false), 7; };
    it.device_crop = [](void *, const Raw *, Raw *b) { return attach("crop", b, ++handles); };
    it.device_slice = [](void *, const Raw *, int, int, Raw *b) {
        return attach("slice", b, ++handles);
    };
    it.device_release_crop = [](void *, Raw *b) { return detach("release_crop", b); };
    it.wrap_native = [](void *, Raw *b, uint64_t n, Device *) { return attach("wrap", b, n); };
    it.detach_native = [](void *, Raw *b) { return detach("detach", b); };
    return &it;
}

static void devices() {
    Buffer<int> part;
    {
        Buffer<int> whole = ramp({4, 4});
        NUMBER(whole.device_malloc(device()));
        NUMBER(whole.copy_to_device(device()));
        NUMBER(whole.copy_to_device(device()));
        NUMBER(whole.device_sync());
        whole.set_device_dirty();
        NUMBER(whole.copy_to_host());
        NUMBER(whole.copy_to_host());
        part = whole.cropped(0, 1, 2);
        SHAPE(whole.sliced(1, 1));
        SHAPE(whole.translated(0, 1));
        NUMBER(part.device_ownership() == BufferDeviceOwnership::Cropped);
    }
    VALUES(part);
    part = ramp({2});
    attach("a pipeline's malloc", part, 50);
    Buffer<int>(part).device_deallocate();
    NUMBER(part.has_device_allocation());
    NUMBER(part.device_free());
    NUMBER(part.device_wrap_native(device(), 60));
    NUMBER(part.device_detach_native());
    NUMBER(part.device_wrap_native(device(), 70));
    SHAPE(Buffer<int>(*part.raw_buffer()));
}

int main() {
    constructors();
    queries();
    conversions();
    elements();
    random_views();
    lifetimes();
    devices();
}
