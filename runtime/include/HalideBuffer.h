// Halide::Runtime::Buffer: a reference-counted view of an array, to pass to compiled pipelines.
//
// The interface and the include guard are those of Halide 21. It needs C++17 and no library. A
// broken precondition is an assertion failure. A buffer too large to allocate ends the program.
#ifndef HALIDE_RUNTIME_BUFFER_H
#define HALIDE_RUNTIME_BUFFER_H

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "HalideRuntime.h"

// Define as 1 to assert that each coordinate given to operator() is inside the buffer.
#ifndef HALIDE_RUNTIME_BUFFER_CHECK_INDICES
#define HALIDE_RUNTIME_BUFFER_CHECK_INDICES 0
#endif

#ifndef HALIDE_RUNTIME_BUFFER_ALLOCATION_ALIGNMENT
#define HALIDE_RUNTIME_BUFFER_ALLOCATION_ALIGNMENT 128
#endif

namespace Halide {
namespace Runtime {

// As Dims: the number of dimensions is known only at run time.
constexpr int AnyDims = -1;

// How device memory is given up when the last Buffer that refers to it goes.
enum struct BufferDeviceOwnership : int {
    Allocated,              // device_free
    WrappedNative,          // detach_native
    Unmanaged,              // not at all
    AllocatedDeviceAndHost, // device_and_host_free
    Cropped,                // device_release_crop
};

template <typename T = void, int Dims = AnyDims,
          int InClassDimStorage = (Dims == AnyDims ? 4 : (Dims > 1 ? Dims : 1))>
class Buffer;

namespace Detail {

using AllocateFn = void *(*)(size_t);
using DeallocateFn = void (*)(void *);
using Rectangle = std::vector<std::pair<int, int>>; // a min and an extent for each dimension

// With GCC, an inline variable keeps a shared library from ever being unloaded. So does a static in
// an inline function, such as the one in std::make_shared.
#if defined(__GNUC__) && defined(__ELF__)
__attribute__((weak)) AllocateFn default_allocate = nullptr;
__attribute__((weak)) DeallocateFn default_deallocate = nullptr;
#else
inline AllocateFn default_allocate = nullptr;
inline DeallocateFn default_deallocate = nullptr;
#endif

inline void require(bool condition, const char *problem) {
    if (condition) return;
    std::fprintf(stderr, "Halide::Runtime::Buffer: %s.\n", problem);
    std::abort();
}

template <typename... Args>
using IfCoordinates = std::enable_if_t<(
    (std::is_convertible_v<Args, int> && !std::is_floating_point_v<std::decay_t<Args>>)&&...)>;

// A value for each dimension, which in the usual case needs no allocation.
template <typename T>
class PerDimension {
public:
    explicit PerDimension(int count) : many_(count > int(few_.size()) ? size_t(count) : 0) {}
    T *data() { return many_.empty() ? few_.data() : many_.data(); }

private:
    std::array<T, 8> few_{};
    std::vector<T> many_;
};

// A function of a position takes either `const int *` or some ints.
template <typename Fn>
constexpr bool takes_position_array = std::is_invocable_v<Fn &, const int *>;

// The number of ints that a function takes, or -1.
template <typename Fn, typename... Ints>
constexpr int coordinate_count() {
    if constexpr (std::is_invocable_v<Fn &, Ints...>) {
        return sizeof...(Ints);
    } else if constexpr (sizeof...(Ints) < 32) {
        return coordinate_count<Fn, int, Ints...>();
    } else {
        return -1;
    }
}

template <typename Fn>
constexpr bool takes_position() {
    if constexpr (takes_position_array<Fn>) {
        return true;
    } else {
        return coordinate_count<Fn>() >= 0;
    }
}

template <typename Fn, size_t... D>
decltype(auto) call_with_coordinates(Fn &f, [[maybe_unused]] const int *position,
                                     std::index_sequence<D...>) {
    return f(position[D]...);
}

template <typename Fn>
decltype(auto) call_at(Fn &f, const int *position) {
    if constexpr (takes_position_array<Fn>) {
        return f(position);
    } else {
        static_assert(takes_position<Fn>(), "The function must take ints or a const int *.");
        constexpr size_t count = size_t(coordinate_count<Fn>());
        return call_with_coordinates(f, position, std::make_index_sequence<count>());
    }
}

// Calls f(position) throughout the first `count` dimensions, with dimension 0 innermost.
template <typename Fn>
void visit_positions(const halide_dimension_t *dims, int count, int *position, Fn &f) {
    if (count == 0) return f(position);
    const halide_dimension_t dim = dims[count - 1];
    if (count == 1) {
        for (int i = 0; i < dim.extent; i++) position[0] = dim.min + i, f(position);
        return;
    }
    for (int i = 0; i < dim.extent; i++) {
        position[count - 1] = dim.min + i;
        visit_positions(dims, count - 1, position, f);
    }
}

// Walks the elements of several buffers of one shape together, in about the order of their memory.
template <typename... Elements>
class ValueWalk {
    static constexpr size_t N = sizeof...(Elements);
    using Offsets = std::array<ptrdiff_t, N>; // in bytes
    using Pointers = std::array<uint8_t *, N>;
    using Buffers = std::array<const halide_buffer_t *, N>;
    struct Loop {
        ptrdiff_t extent;
        Offsets steps;
    };

public:
    template <typename Fn>
    static void run(Fn &f, const Buffers &buffers) {
        PerDimension<Loop> loops(buffers[0]->dimensions);
        const int count = plan(buffers, loops.data());
        if (count == 0) return;
        Pointers first;
        for (size_t i = 0; i < N; i++) first[i] = buffers[i]->host;
        walk(f, loops.data(), count, first, std::index_sequence_for<Elements...>());
    }

private:
    // Returns the number of loops, which is 0 only if there are no elements.
    static int plan(const Buffers &buffers, Loop *loops) {
        for ([[maybe_unused]] const halide_buffer_t *buffer : buffers) {
            assert(buffer->dimensions == buffers[0]->dimensions && "The shapes must match.");
        }
        int count = 0;
        for (int d = 0; d < buffers[0]->dimensions; d++) {
            Loop loop = {buffers[0]->dim[d].extent, {}};
            for (size_t i = 0; i < N; i++) {
                const halide_dimension_t dim = buffers[i]->dim[d];
                assert(dim.min == buffers[0]->dim[d].min && dim.extent == loop.extent &&
                       "The shapes must match.");
                loop.steps[i] = ptrdiff_t(dim.stride) * buffers[i]->type.bytes();
            }
            if (loop.extent <= 0) return 0;
            if (loop.extent == 1) continue;
            int place = count++;
            for (; place > 0 && std::abs(loops[place - 1].steps[0]) > std::abs(loop.steps[0]);
                 place--) {
                loops[place] = loops[place - 1];
            }
            loops[place] = loop;
        }
        for ([[maybe_unused]] const halide_buffer_t *buffer : buffers) {
            assert(buffer->host && !buffer->device_dirty() && "The data must be on the host.");
        }
        if (count == 0) loops[count++] = {1, {}};
        return fuse(loops, count);
    }

    static int fuse(Loop *loops, int count) {
        int last = 0;
        for (int next = 1; next < count; next++) {
            bool continues = true;
            for (size_t i = 0; i < N; i++) {
                continues &= loops[next].steps[i] == loops[last].steps[i] * loops[last].extent;
            }
            if (continues) {
                loops[last].extent *= loops[next].extent;
            } else {
                loops[++last] = loops[next];
            }
        }
        return last + 1;
    }

    template <typename Fn, size_t... I>
    static void walk(Fn &f, const Loop *loops, int count, Pointers first,
                     std::index_sequence<I...> each) {
        const Loop loop = loops[count - 1];
        if (count > 1) {
            for (ptrdiff_t n = 0; n < loop.extent; n++) {
                walk(f, loops, count - 1, Pointers{(first[I] + n * loop.steps[I])...}, each);
            }
        } else if (((loop.steps[I] == ptrdiff_t(sizeof(Elements))) && ...)) {
            // The C++ compiler can vectorise this one.
            for (ptrdiff_t n = 0; n < loop.extent; n++) {
                f(reinterpret_cast<Elements *>(first[I])[n]...);
            }
        } else {
            for (ptrdiff_t n = 0; n < loop.extent; n++) {
                f(*reinterpret_cast<Elements *>(first[I] + n * loop.steps[I])...);
            }
        }
    }
};

// One piece of device memory, which it gives up when it is destroyed.
class DeviceMemory {
public:
    DeviceMemory(const halide_buffer_t &buffer, BufferDeviceOwnership how,
                 std::shared_ptr<DeviceMemory> cropped_from = nullptr)
        : ownership(how),
          whole(std::move(cropped_from)),
          shape_(buffer.dim, buffer.dim + buffer.dimensions),
          buffer_(buffer) {
        buffer_.dim = shape_.data();
        buffer_.flags = 0;
    }
    DeviceMemory(const DeviceMemory &) = delete;
    DeviceMemory &operator=(const DeviceMemory &) = delete;

    ~DeviceMemory() {
        if (!buffer_.device) return;
        const halide_device_interface_t *device = buffer_.device_interface;
        switch (ownership) {
        case BufferDeviceOwnership::Allocated: device->device_free(nullptr, &buffer_); break;
        case BufferDeviceOwnership::WrappedNative: device->detach_native(nullptr, &buffer_); break;
        case BufferDeviceOwnership::Unmanaged: break;
        case BufferDeviceOwnership::Cropped: device->device_release_crop(nullptr, &buffer_); break;
        case BufferDeviceOwnership::AllocatedDeviceAndHost:
            device->device_and_host_free(nullptr, &buffer_);
            break;
        }
    }

    uint64_t handle() const { return buffer_.device; }
    void note_released() { buffer_.device = 0; }

    const BufferDeviceOwnership ownership;
    const std::shared_ptr<DeviceMemory> whole; // kept alive by a crop

private:
    std::vector<halide_dimension_t> shape_;
    halide_buffer_t buffer_;
};

// All of a Buffer that does not depend on its element type.
template <int InClassDims>
class BufferBase {
public:
    class Dimension {
    public:
        explicit Dimension(const halide_dimension_t &dim) : dim_(dim) {}
        int min() const { return dim_.min; }
        int max() const { return dim_.min + (dim_.extent - 1); }
        int extent() const { return dim_.extent; }
        int stride() const { return dim_.stride; }

        // For `for (int x : buffer.dim(0))`.
        struct iterator {
            int val;
            int operator*() const { return val; }
            bool operator!=(const iterator &other) const { return val != other.val; }
            iterator &operator++() { return ++val, *this; }
        };
        iterator begin() const { return {dim_.min}; }
        iterator end() const { return {dim_.min + dim_.extent}; }

    private:
        const halide_dimension_t &dim_;
    };

    // ---- Shape

    int dimensions() const { return buf.dimensions; }
    halide_type_t type() const { return buf.type; }
    Dimension dim(int d) const { return Dimension(checked_dim(d)); }
    int min(int d) const { return dim(d).min(); }
    int extent(int d) const { return dim(d).extent(); }
    int stride(int d) const { return dim(d).stride(); }
    int width() const { return dimensions() > 0 ? extent(0) : 1; }
    int height() const { return dimensions() > 1 ? extent(1) : 1; }
    int channels() const { return dimensions() > 2 ? extent(2) : 1; }
    int left() const { return dim(0).min(); }
    int right() const { return dim(0).max(); }
    int top() const { return dim(1).min(); }
    int bottom() const { return dim(1).max(); }
    size_t number_of_elements() const { return buf.number_of_elements(); }
    // From the lowest element to the highest, with any gaps.
    size_t size_in_bytes() const { return buf.size_in_bytes(); }
    bool is_bounds_query() const { return buf.is_bounds_query(); }

    bool contains(const std::vector<int> &position) const {
        for (int d = 0; d < int(position.size()); d++) {
            if (position[size_t(d)] < dim(d).min() || position[size_t(d)] > dim(d).max())
                return false;
        }
        return true;
    }
    template <typename... Args, typename = IfCoordinates<Args...>>
    bool contains(Args... position) const {
        [[maybe_unused]] int d = -1;
        return ((++d, int(position) >= dim(d).min() && int(position) <= dim(d).max()) && ...);
    }

    halide_buffer_t *raw_buffer() { return &buf; }
    const halide_buffer_t *raw_buffer() const { return &buf; }
    operator halide_buffer_t *() { return &buf; }

    // ---- Changing the view in place. The elements do not move.

    void crop(int d, int first, int count) {
        narrow([&](BufferBase &part) { part.crop_host(d, first, count); });
    }
    void crop(const Rectangle &rectangle) {
        narrow([&](BufferBase &part) {
            int d = 0;
            for (const auto &[first, count] : rectangle) part.crop_host(d++, first, count);
        });
    }

    // These drop the reference to device memory, which is tied to the coordinates.
    void translate(int d, int delta) {
        device_deallocate();
        checked_dim(d).min += delta;
    }
    void translate(const std::vector<int> &deltas) {
        for (size_t d = 0; d < deltas.size(); d++) translate(int(d), deltas[d]);
    }
    void set_min(const std::vector<int> &mins) {
        device_deallocate();
        for (size_t d = 0; d < mins.size(); d++) checked_dim(int(d)).min = mins[d];
    }
    template <typename... Args, typename = IfCoordinates<Args...>>
    void set_min(Args... mins) {
        set_min(std::vector<int>{int(mins)...});
    }

    void transpose(int a, int b) { std::swap(checked_dim(a), checked_dim(b)); }
    // Dimension d becomes dimension order[d].
    void transpose(const std::vector<int> &order) {
        assert(int(order.size()) == dimensions());
        const std::vector<halide_dimension_t> before(buf.dim, buf.dim + buf.dimensions);
        for (size_t d = 0; d < order.size(); d++) checked_dim(order[d]) = before[d];
    }

    // ---- Host memory

    bool owns_host_memory() const { return host_memory != nullptr; }

    // What allocate uses when it is given no functions, for every Buffer type. Null means malloc.
    static void set_default_allocate_fn(AllocateFn allocate_fn) { default_allocate = allocate_fn; }
    static void set_default_deallocate_fn(DeallocateFn fn) { default_deallocate = fn; }

    void check_overflow() const {
        double bytes = buf.type.bytes();
        for (int d = 0; d < dimensions(); d++) {
            require(extent(d) >= 0, "an extent is negative");
            bytes += std::abs(double(stride(d))) * (extent(d) - 1) * buf.type.bytes();
        }
        require(bytes < double(PTRDIFF_MAX) * 0.999, "the size overflows");
    }

    // Gives the current shape new memory, uninitialised, in place of any that it had.
    void allocate(AllocateFn allocate_fn = nullptr, DeallocateFn deallocate_fn = nullptr) {
        constexpr size_t alignment = HALIDE_RUNTIME_BUFFER_ALLOCATION_ALIGNMENT;
        static_assert(alignment && !(alignment & (alignment - 1)), "It must be a power of two.");
        if (!allocate_fn) allocate_fn = default_allocate ? default_allocate : std::malloc;
        if (!deallocate_fn) deallocate_fn = default_deallocate ? default_deallocate : std::free;
        deallocate();
        check_overflow();
        void *memory = allocate_fn(size_in_bytes() + 2 * alignment);
        require(memory, "out of memory");
        host_memory = std::shared_ptr<void>(memory, deallocate_fn);
        const size_t skipped = (alignment - uintptr_t(memory) % alignment) % alignment;
        buf.host = static_cast<uint8_t *>(memory) + skipped - buf.begin_offset() * buf.type.bytes();
    }

    // Drops the references to the memory that this owns, and keeps the shape.
    void deallocate() {
        if (host_memory) buf.set_device_dirty(false);
        device_deallocate();
        if (!host_memory) return;
        host_memory.reset();
        buf.host = nullptr;
        buf.set_host_dirty(false);
    }

    // ---- Device memory. A function that returns int gives 0 or a halide_error_code_t.

    bool host_dirty() const { return buf.host_dirty(); }
    bool device_dirty() const { return buf.device_dirty(); }
    void set_host_dirty(bool on = true) {
        assert(!(on && device_dirty()) && "Call copy_to_host before changing the host's data.");
        buf.set_host_dirty(on);
    }
    void set_device_dirty(bool on = true) {
        assert(!(on && host_dirty()) && "Call copy_to_device before changing the device's data.");
        buf.set_device_dirty(on);
    }

    bool has_device_allocation() const { return buf.device != 0; }
    BufferDeviceOwnership device_ownership() const {
        return shared_device_memory() ? device_memory->ownership : BufferDeviceOwnership::Allocated;
    }

    int copy_to_host(void *user_context = nullptr) {
        return device_dirty() ? buf.device_interface->copy_to_host(user_context, &buf) : 0;
    }
    int copy_to_device(const halide_device_interface_t *device, void *user_context = nullptr) {
        return host_dirty() ? device->copy_to_device(user_context, &buf, device) : 0;
    }
    int device_sync(void *user_context = nullptr) { return buf.device_sync(user_context); }

    int device_malloc(const halide_device_interface_t *device, void *user_context = nullptr) {
        return device->device_malloc(user_context, &buf, device);
    }
    int device_free(void *user_context = nullptr) {
        return release_device(BufferDeviceOwnership::Allocated,
                              &halide_device_interface_t::device_free, user_context);
    }

    int device_wrap_native(const halide_device_interface_t *device, uint64_t handle,
                           void *user_context = nullptr) {
        return adopt_device(BufferDeviceOwnership::WrappedNative,
                            device->wrap_native(user_context, &buf, handle, device));
    }
    int device_detach_native(void *user_context = nullptr) {
        return release_device(BufferDeviceOwnership::WrappedNative,
                              &halide_device_interface_t::detach_native, user_context);
    }

    int device_and_host_malloc(const halide_device_interface_t *device,
                               void *user_context = nullptr) {
        return adopt_device(BufferDeviceOwnership::AllocatedDeviceAndHost,
                            device->device_and_host_malloc(user_context, &buf, device));
    }
    int device_and_host_free(const halide_device_interface_t *, void *user_context = nullptr) {
        return release_device(BufferDeviceOwnership::AllocatedDeviceAndHost,
                              &halide_device_interface_t::device_and_host_free, user_context);
    }

    // Drops the reference to device memory.
    void device_deallocate() {
        assert(!(shared_device_memory().use_count() == 1 && host_memory && device_dirty()) &&
               "This would lose the device's data. Call copy_to_host or device_free first.");
        shared_device_memory();
        device_memory.reset();
        buf.device = 0;
        buf.device_interface = nullptr;
    }

protected:
    template <int>
    friend class BufferBase;

    BufferBase(halide_type_t element_type, int count) {
        buf.type = element_type;
        resize_shape(count);
    }
    BufferBase(const BufferBase &) = delete;
    BufferBase &operator=(const BufferBase &) = delete;
    ~BufferBase() { shared_device_memory(); } // so that device memory has an owner to free it

    halide_dimension_t &checked_dim(int d) const {
        assert(d >= 0 && d < buf.dimensions && "There is no such dimension.");
        return buf.dim[d];
    }

    // Keeps the dimensions that remain.
    void resize_shape(int count) {
        assert(count >= 0);
        std::unique_ptr<halide_dimension_t[]> large;
        if (count > InClassDims) large.reset(new halide_dimension_t[size_t(count)]);
        halide_dimension_t *dims = large ? large.get() : small_shape;
        for (int d = 0; d < count; d++) {
            dims[d] = d < buf.dimensions ? buf.dim[d] : halide_dimension_t();
        }
        large_shape = std::move(large);
        buf.dim = dims;
        buf.dimensions = count;
    }

    // `order` lists the dimensions from the innermost outwards.
    void set_dense_strides(const int *order = nullptr) {
        int64_t step = 1;
        for (int i = 0; i < buf.dimensions; i++) {
            require(step <= INT32_MAX, "a stride does not fit in 32 bits");
            halide_dimension_t &next = checked_dim(order ? order[i] : i);
            require(next.extent >= 0, "an extent is negative");
            next.stride = int32_t(step);
            step *= next.extent;
        }
    }

    void set_extents(const int *extents, const int *order = nullptr) {
        for (int d = 0; d < buf.dimensions; d++) buf.dim[d].extent = extents[d];
        set_dense_strides(order);
    }

    // Takes everything but the ownership of memory.
    void describe_as(const halide_buffer_t &other) {
        resize_shape(other.dimensions);
        halide_dimension_t *dims = buf.dim;
        std::copy_n(other.dim, other.dimensions, dims);
        buf = other;
        buf.dim = dims;
    }

    template <int N>
    void share(const BufferBase<N> &other) {
        if (raw_buffer() == other.raw_buffer()) return;
        shared_device_memory();
        describe_as(other.buf);
        device_memory = other.shared_device_memory();
        host_memory = other.host_memory;
    }

    // Leaves `other` with its shape and no memory.
    template <int N>
    void take(BufferBase<N> &other) {
        if (raw_buffer() == other.raw_buffer()) return;
        shared_device_memory();
        describe_as(other.buf);
        device_memory = std::move(other.device_memory);
        host_memory = std::move(other.host_memory);
        other.buf.host = nullptr;
        other.buf.device = other.buf.flags = 0;
        other.buf.device_interface = nullptr;
    }

    // Pipelines and the C functions allocate and free device memory through the raw buffer, so its
    // owner is brought up to date whenever it is needed.
    const std::shared_ptr<DeviceMemory> &shared_device_memory() const {
        if (device_memory && device_memory->handle() != buf.device) {
            const bool released_through_another = !device_memory->handle();
            if (released_through_another && buf.device) return device_memory;
            device_memory->note_released();
            device_memory.reset();
        }
        if (!device_memory && buf.device) {
            device_memory.reset(new DeviceMemory(buf, BufferDeviceOwnership::Allocated));
        }
        return device_memory;
    }

    int adopt_device(BufferDeviceOwnership how, int error = 0) {
        if (error || !buf.device) return error;
        if (device_memory) device_memory->note_released();
        device_memory.reset(new DeviceMemory(buf, how));
        return 0;
    }

    void remove_dimension(int d, int position) {
        const auto change = [&](BufferBase &part) {
            part.crop_host(d, position, 1);
            std::copy(part.buf.dim + d + 1, part.buf.dim + part.buf.dimensions, part.buf.dim + d);
            part.buf.dimensions--;
        };
        narrow(change, d, position);
    }

    // The new dimension's stride continues from the last one's.
    void insert_dimension(int d, int position) {
        assert(d >= 0 && d <= dimensions());
        const int last = dimensions() - 1;
        const int step = last < 0 ? 1 : int(int64_t(extent(last)) * stride(last));
        resize_shape(last + 2);
        std::copy_backward(buf.dim + d, buf.dim + last + 1, buf.dim + last + 2);
        buf.dim[d] = {position, 1, step};
    }

    HALIDE_ALWAYS_INLINE ptrdiff_t offset_along(int d, int position) const {
        const halide_dimension_t &along = buf.dim[d];
        assert((!HALIDE_RUNTIME_BUFFER_CHECK_INDICES ||
                (position >= along.min && position <= dim(d).max())) &&
               "A coordinate is outside the buffer.");
        return (ptrdiff_t(position) - along.min) * along.stride;
    }

private:
    void crop_host(int d, int first, int count) {
        halide_dimension_t &along = checked_dim(d);
        const int64_t skipped = int64_t(first) - along.min;
        assert(skipped >= 0 && skipped + count <= along.extent && "A crop must lie inside.");
        if (buf.host) buf.host += skipped * along.stride * buf.type.bytes();
        along.min = first;
        along.extent = count;
    }

    // Applies a crop, or a slice of dimension `sliced`, on the host and then on the device. If the
    // device cannot follow, the result has no device memory.
    template <typename Change>
    void narrow(const Change &change, int sliced = -1, int position = 0) {
        if (!buf.device) return change(*this);
        BufferBase whole(buf.type, 0);
        whole.take(*this);
        describe_as(whole.buf);
        host_memory = whole.host_memory;
        buf.device = 0;
        buf.device_interface = nullptr;
        change(*this);
        const halide_device_interface_t *device = whole.buf.device_interface;
        const int error = sliced < 0
                              ? device->device_crop(nullptr, &whole.buf, &buf)
                              : device->device_slice(nullptr, &whole.buf, sliced, position, &buf);
        if (error) return;
        const std::shared_ptr<DeviceMemory> &parent = whole.shared_device_memory();
        device_memory.reset(new DeviceMemory(buf, BufferDeviceOwnership::Cropped,
                                             parent->whole ? parent->whole : parent));
    }

    using Release = int (*halide_device_interface_t::*)(void *, halide_buffer_t *);

    int release_device([[maybe_unused]] BufferDeviceOwnership how, Release release,
                       void *user_context) {
        if (!shared_device_memory()) return 0;
        assert(device_memory->ownership == how && "Release it in the way that it was acquired.");
        assert(device_memory.use_count() == 1 &&
               "Other Buffers still refer to this device memory.");
        const int error = (buf.device_interface->*release)(user_context, &buf);
        shared_device_memory();
        return error;
    }

    halide_buffer_t buf = {};
    halide_dimension_t small_shape[InClassDims];
    std::unique_ptr<halide_dimension_t[]> large_shape;
    std::shared_ptr<void> host_memory;
    mutable std::shared_ptr<DeviceMemory> device_memory;
};

} // namespace Detail

// An array of T, or of a type known only at run time if T is void. Copies share the elements, and
// the last one frees them if a Buffer allocated them. Up to InClassDimStorage dimensions are
// described without an allocation.
template <typename T, int Dims, int InClassDimStorage>
class Buffer : public Detail::BufferBase<InClassDimStorage> {
    static_assert(Dims >= AnyDims && InClassDimStorage > 0);

    template <typename, int, int>
    friend class Buffer;

    using Base = Detail::BufferBase<InClassDimStorage>;
    using AllocateFn = Detail::AllocateFn;
    using DeallocateFn = Detail::DeallocateFn;
    template <typename U, int D = Dims>
    using Like = Buffer<U, D, InClassDimStorage>;
    template <typename U>
    using ConstLikeT = std::conditional_t<std::is_const_v<T>, const U, U>;
    using Void = ConstLikeT<void>;
    using Mutable = std::remove_const_t<T>;
    using Value = std::conditional_t<std::is_void_v<T>, ConstLikeT<uint8_t>, T>;
    // A handle takes 64 bits on every target.
    using Stored = std::conditional_t<std::is_pointer_v<T>, uint64_t, Value>;

    static constexpr int dims_plus(int more) { return Dims == AnyDims ? AnyDims : Dims + more; }
    static constexpr bool may_have(int count) { return Dims == AnyDims || Dims == count; }

public:
    using ElemType = T;
    static constexpr bool has_static_halide_type = !std::is_void_v<T>;
    static constexpr bool has_static_dimensions = Dims != AnyDims;
    static constexpr halide_type_t static_halide_type() {
        return halide_type_of<std::remove_cv_t<Value>>();
    }
    static constexpr int static_dimensions() { return Dims; }

    // ---- With no memory

    Buffer() : Base(static_halide_type(), has_static_dimensions ? Dims : 0) {}
    void reset() { *this = Buffer(); }

    // ---- With new memory, dimension 0 innermost. With an extent of 0 there is no memory, so the
    // buffer can ask for a bounds query.

    explicit Buffer(int width) : Buffer(known_type(), width) {}
    template <typename... Args, typename = Detail::IfCoordinates<Args...>>
    Buffer(int width, int height, Args... more) : Buffer(known_type(), width, height, more...) {}
    template <typename... Args, typename = Detail::IfCoordinates<Args...>>
    Buffer(halide_type_t t, int width, Args... more) : Buffer(t, nullptr, width, more...) {
        allocate_unless_empty();
    }

    explicit Buffer(const std::vector<int> &extents) : Buffer(known_type(), extents) {}
    Buffer(halide_type_t t, const std::vector<int> &extents) : Buffer(t, nullptr, extents) {
        allocate_unless_empty();
    }

    // `storage_order` lists the dimensions from the innermost outwards.
    Buffer(const std::vector<int> &extents, const std::vector<int> &storage_order)
        : Buffer(known_type(), extents, storage_order) {}
    Buffer(halide_type_t t, const std::vector<int> &extents, const std::vector<int> &storage_order)
        : Buffer(Unshaped(), t, nullptr, int(extents.size())) {
        assert(storage_order.size() == extents.size());
        this->set_extents(extents.data(), storage_order.data());
        allocate_unless_empty();
    }

    static Like<void> make_interleaved(halide_type_t t, int width, int height, int channels) {
        static_assert(may_have(3), "An interleaved image has three dimensions.");
        return Like<void>(t, {width, height, channels}, {2, 0, 1});
    }
    static Buffer make_interleaved(int width, int height, int channels) {
        return make_interleaved(static_halide_type(), width, height, channels);
    }

    static Like<Void> make_scalar(halide_type_t t) {
        static_assert(may_have(0), "A scalar has no dimensions.");
        return Like<Void>(t, std::vector<int>());
    }
    static Buffer make_scalar() { return make_scalar(static_halide_type()); }

    // Dense, with the coordinates of `model` and its order of dimensions in memory.
    template <typename T2, int D2, int S2>
    static Buffer make_with_shape_of(const Buffer<T2, D2, S2> &model,
                                     AllocateFn allocate_fn = nullptr,
                                     DeallocateFn deallocate_fn = nullptr) {
        std::vector<int> order(size_t(model.dimensions()));
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
            return std::abs(int64_t(model.stride(a))) < std::abs(int64_t(model.stride(b)));
        });
        return make_dense(model, order.data(), allocate_fn, deallocate_fn);
    }

    // ---- Around memory that the caller owns

    template <typename... Args, typename = Detail::IfCoordinates<Args...>>
    explicit Buffer(T *first, int width, Args &&...more)
        : Buffer(static_halide_type(), first, width, more...) {}
    template <typename... Args, typename = Detail::IfCoordinates<Args...>>
    explicit Buffer(halide_type_t t, Void *first, int width, Args &&...more)
        : Buffer(Unshaped(), t, first, 1 + int(sizeof...(more))) {
        static_assert(may_have(1 + sizeof...(more)), "Give one extent for each dimension.");
        const int extents[] = {width, int(more)...};
        this->set_extents(extents);
    }

    explicit Buffer(T *first, const std::vector<int> &extents)
        : Buffer(static_halide_type(), first, extents) {}
    explicit Buffer(halide_type_t t, Void *first, const std::vector<int> &extents)
        : Buffer(Unshaped(), t, first, int(extents.size())) {
        this->set_extents(extents.data());
    }

    explicit Buffer(T *first, int count, const halide_dimension_t *shape)
        : Buffer(static_halide_type(), first, count, shape) {}
    explicit Buffer(halide_type_t t, Void *first, int count, const halide_dimension_t *shape)
        : Buffer(Unshaped(), t, first, count) {
        std::copy_n(shape, count, this->raw_buffer()->dim);
    }

    explicit Buffer(T *first, const std::vector<halide_dimension_t> &shape)
        : Buffer(static_halide_type(), first, shape) {}
    explicit Buffer(halide_type_t t, Void *first, const std::vector<halide_dimension_t> &shape)
        : Buffer(t, first, int(shape.size()), shape.data()) {}

    // The array's last index is dimension 0.
    template <typename Row, size_t N>
    explicit Buffer(Row (&array)[N])
        : Buffer(halide_type_of<std::remove_cv_t<std::remove_all_extents_t<Row>>>(),
                 const_cast<void *>(static_cast<const void *>(array)), array_extents<Row[N]>()) {}

    explicit Buffer(const halide_buffer_t &buffer,
                    BufferDeviceOwnership ownership = BufferDeviceOwnership::Unmanaged)
        : Buffer(Unshaped(), buffer.type, nullptr, buffer.dimensions) {
        this->describe_as(buffer);
        this->adopt_device(ownership);
    }

    static Like<Void> make_interleaved(halide_type_t t, T *first, int width, int height,
                                       int channels) {
        static_assert(may_have(3), "An interleaved image has three dimensions.");
        Like<Void> image(t, first, channels, width, height);
        image.transpose({2, 0, 1});
        return image;
    }
    static Buffer make_interleaved(T *first, int width, int height, int channels) {
        return make_interleaved(static_halide_type(), first, width, height, channels);
    }

    static Buffer make_scalar(T *value) {
        static_assert(may_have(0), "A scalar has no dimensions.");
        return Buffer(value, std::vector<int>());
    }

    // ---- Sharing another Buffer's elements. A conversion may add const, and may forget or assert
    // the type and the number of dimensions.

    Buffer(const Buffer &other) : Buffer() { this->share(other); }
    Buffer(Buffer &&other) noexcept : Buffer() { this->take(other); }
    template <typename T2, int D2, int S2>
    Buffer(const Buffer<T2, D2, S2> &other) : Buffer() {
        *this = other;
    }
    template <typename T2, int D2, int S2>
    Buffer(Buffer<T2, D2, S2> &&other) : Buffer() {
        *this = std::move(other);
    }

    Buffer &operator=(const Buffer &other) { return this->share(other), *this; }
    Buffer &operator=(Buffer &&other) noexcept { return this->take(other), *this; }
    template <typename T2, int D2, int S2>
    Buffer &operator=(const Buffer<T2, D2, S2> &other) {
        assert_can_convert_from(other);
        return this->share(other), *this;
    }
    template <typename T2, int D2, int S2>
    Buffer &operator=(Buffer<T2, D2, S2> &&other) {
        assert_can_convert_from(other);
        return this->take(other), *this;
    }

    template <typename T2, int D2, int S2>
    static bool can_convert_from(const Buffer<T2, D2, S2> &other) {
        static_assert(std::is_const_v<T> || !std::is_const_v<T2>, "This would drop const.");
        static_assert(std::is_void_v<T> || std::is_void_v<T2> || std::is_same_v<const T, const T2>,
                      "The element types differ.");
        static_assert(D2 == AnyDims || may_have(D2), "The numbers of dimensions differ.");
        return admits(other.type(), other.dimensions());
    }
    template <typename T2, int D2, int S2>
    static void assert_can_convert_from(const Buffer<T2, D2, S2> &other) {
        [[maybe_unused]] const bool can_convert = can_convert_from(other);
        assert(can_convert && "The type or the number of dimensions differs.");
    }

    Buffer alias() const { return *this; }

    // The same object under another type. All state is in the base class, which both have.
    template <typename T2, int D2 = Dims>
    Like<T2, D2> &as() & {
        Like<T2, D2>::assert_can_convert_from(*this);
        return *reinterpret_cast<Like<T2, D2> *>(static_cast<Base *>(this));
    }
    template <typename T2, int D2 = Dims>
    const Like<T2, D2> &as() const & {
        return const_cast<Buffer &>(*this).template as<T2, D2>();
    }
    template <typename T2, int D2 = Dims>
    Like<T2, D2> as() && {
        return Like<T2, D2>(std::as_const(*this));
    }
    Like<const T> &as_const() & { return as<const T>(); }
    const Like<const T> &as_const() const & { return as<const T>(); }
    Like<const T> as_const() && { return as<const T>(); }

    // These let a Buffer<T> bind to a reference to a Buffer of const T or of void.
    template <typename U = T, typename = std::enable_if_t<!std::is_const_v<U>>>
    operator Buffer<std::add_const_t<U>, Dims, InClassDimStorage> &() & {
        return as_const();
    }
    template <typename V, typename U = T,
              typename = std::enable_if_t<std::is_same_v<V, Void> && !std::is_void_v<U>>>
    operator Buffer<V, Dims, InClassDimStorage> &() & {
        return as<V>();
    }

    // ---- Other views of the same elements

    Buffer cropped(int d, int first, int count) const {
        return changed([&](Buffer &view) { view.crop(d, first, count); });
    }
    Buffer cropped(const Detail::Rectangle &rectangle) const {
        return changed([&](Buffer &view) { view.crop(rectangle); });
    }
    Buffer translated(int d, int delta) const {
        return changed([&](Buffer &view) { view.translate(d, delta); });
    }
    Buffer translated(const std::vector<int> &deltas) const {
        return changed([&](Buffer &view) { view.translate(deltas); });
    }
    Buffer transposed(int a, int b) const {
        return changed([&](Buffer &view) { view.transpose(a, b); });
    }
    Buffer transposed(const std::vector<int> &order) const {
        return changed([&](Buffer &view) { view.transpose(order); });
    }

    // Without dimension d, which is fixed at `position` or else at its min.
    Buffer<T, dims_plus(-1)> sliced(int d, int position) const {
        static_assert(Dims != 0, "There is no dimension to remove.");
        Buffer<T> view(*this);
        view.slice(d, position);
        return Buffer<T, dims_plus(-1)>(std::move(view));
    }
    Buffer<T, dims_plus(-1)> sliced(int d) const { return sliced(d, this->min(d)); }
    void slice(int d, int position) {
        static_assert(!has_static_dimensions, "Use sliced when Dims is fixed.");
        this->remove_dimension(d, position);
    }
    void slice(int d) { slice(d, this->min(d)); }

    // With a new dimension d, whose only coordinate is `position`.
    Buffer<T, dims_plus(1)> embedded(int d, int position = 0) const {
        Buffer<T> view(*this);
        view.embed(d, position);
        return Buffer<T, dims_plus(1)>(std::move(view));
    }
    void embed(int d, int position = 0) {
        static_assert(!has_static_dimensions, "Use embedded when Dims is fixed.");
        this->device_deallocate();
        this->insert_dimension(d, position);
    }
    void add_dimension() {
        static_assert(!has_static_dimensions, "Use embedded when Dims is fixed.");
        this->insert_dimension(this->dimensions(), 0);
    }
    void add_dimension_with_stride(int step) {
        add_dimension();
        this->checked_dim(this->dimensions() - 1).stride = step;
    }

    // ---- Copies of the elements

    Like<Mutable> copy(AllocateFn allocate_fn = nullptr,
                       DeallocateFn deallocate_fn = nullptr) const {
        return copied_into(Like<Mutable>::make_with_shape_of(*this, allocate_fn, deallocate_fn));
    }
    Like<Mutable> copy_to_planar(AllocateFn allocate_fn = nullptr,
                                 DeallocateFn deallocate_fn = nullptr) const {
        return copied_into(Like<Mutable>::make_dense(*this, nullptr, allocate_fn, deallocate_fn));
    }
    Like<Mutable> copy_to_interleaved(AllocateFn allocate_fn = nullptr,
                                      DeallocateFn deallocate_fn = nullptr) const {
        static_assert(may_have(3), "An interleaved image has three dimensions.");
        assert(this->dimensions() == 3);
        const int order[] = {2, 0, 1};
        return copied_into(Like<Mutable>::make_dense(*this, order, allocate_fn, deallocate_fn));
    }

    // Copies the elements at the positions that both buffers have.
    template <typename T2, int D2, int S2>
    void copy_from(const Buffer<T2, D2, S2> &source) {
        static_assert(!std::is_const_v<T>, "The elements are const.");
        assert(source.type().bytes() == this->type().bytes() && "The element types differ.");
        assert(source.dimensions() == this->dimensions() && "The numbers of dimensions differ.");
        Buffer<void> to = host_view(), from = source.host_view();
        for (int d = 0; d < to.dimensions(); d++) {
            const int first = (std::max)(to.min(d), from.min(d));
            const int last = (std::min)(to.dim(d).max(), from.dim(d).max());
            if (last < first) return;
            to.crop(d, first, last - first + 1);
            from.crop(d, first, last - first + 1);
        }
        this->set_host_dirty();
        switch (this->type().bytes()) {
        case 1: return copy_bytes<1>(to, from);
        case 2: return copy_bytes<2>(to, from);
        case 4: return copy_bytes<4>(to, from);
        case 8: return copy_bytes<8>(to, from);
        default: Detail::require(false, "elements of this size cannot be copied");
        }
    }

    // ---- Elements. Access through a non-const operator() marks the host dirty; data() does not.

    T *data() const { return static_cast<T *>(static_cast<void *>(this->raw_buffer()->host)); }
    T *begin() const { return static_cast<T *>(static_cast<void *>(this->raw_buffer()->begin())); }
    T *end() const { return static_cast<T *>(static_cast<void *>(this->raw_buffer()->end())); }

    // Coordinates that are left out stand for their dimensions' mins.
    template <typename... Args, typename = Detail::IfCoordinates<Args...>>
    HALIDE_ALWAYS_INLINE const Value &operator()(Args... position) const {
        static_assert(Dims == AnyDims || int(sizeof...(position)) <= Dims, "Too many coordinates.");
        assert(int(sizeof...(position)) <= this->dimensions() && "Too many coordinates.");
        [[maybe_unused]] int d = 0;
        ptrdiff_t offset = 0;
        ((offset += this->offset_along(d++, int(position))), ...);
        return element_at(offset);
    }
    HALIDE_ALWAYS_INLINE const Value &operator()(const int *position) const {
        ptrdiff_t offset = 0;
        for (int d = 0; d < this->dimensions(); d++) offset += this->offset_along(d, position[d]);
        return element_at(offset);
    }
    template <typename... Args, typename = Detail::IfCoordinates<Args...>>
    HALIDE_ALWAYS_INLINE Value &operator()(Args... position) {
        return for_writing(std::as_const(*this)(position...));
    }
    HALIDE_ALWAYS_INLINE Value &operator()(const int *position) {
        return for_writing(std::as_const(*this)(position));
    }

    // Calls f with a reference to each element, and to the same position in each of `others`, which
    // must have this shape. The order is unspecified.
    template <typename Fn, typename... Buffers>
    const Buffer &for_each_value(Fn &&f, Buffers &&...others) const {
        Detail::ValueWalk<T, std::remove_pointer_t<decltype(others.data())>...>::run(
            f, {this->raw_buffer(), others.raw_buffer()...});
        return *this;
    }
    template <typename Fn, typename... Buffers>
    Buffer &for_each_value(Fn &&f, Buffers &&...others) {
        return std::as_const(*this).for_each_value(f, others...), *this;
    }

    // Calls f at each position, dimension 0 innermost. It takes a `const int *`, or an int for each
    // of the leading dimensions that it wants to visit.
    template <typename Fn>
    const Buffer &for_each_element(Fn &&f) const {
        visit<Fn>([&](const int *position) { Detail::call_at(f, position); });
        return *this;
    }
    template <typename Fn>
    Buffer &for_each_element(Fn &&f) {
        return std::as_const(*this).for_each_element(f), *this;
    }

    Buffer &fill(Value value) {
        this->set_host_dirty();
        return for_each_value([value](T &element) { element = value; });
    }
    // With the results of a function of the position, as for_each_element takes.
    template <typename Fn, typename = std::enable_if_t<Detail::takes_position<Fn>()>>
    Buffer &fill(Fn &&f) {
        this->set_host_dirty();
        visit<Fn>([&](const int *position) {
            const_cast<Value &>(std::as_const(*this)(position)) =
                Value(Detail::call_at(f, position));
        });
        return *this;
    }

    bool all_equal(Value value) const {
        bool equal = true;
        for_each_value([&](const Value &element) { equal &= element == value; });
        return equal;
    }

private:
    struct Unshaped {};

    Buffer(Unshaped, halide_type_t t, const volatile void *first, int count) : Base(t, count) {
        assert(admits(t, count) && "The type or the number of dimensions differs.");
        this->raw_buffer()->host = static_cast<uint8_t *>(const_cast<void *>(first));
    }

    static bool admits(halide_type_t t, int count) {
        return (!has_static_halide_type || t == static_halide_type()) && may_have(count);
    }

    static halide_type_t known_type() {
        static_assert(has_static_halide_type, "A Buffer<void> needs a halide_type_t first.");
        return static_halide_type();
    }

    void allocate_unless_empty() {
        for (int d = 0; d < this->dimensions(); d++) {
            if (this->extent(d) == 0) return;
        }
        this->allocate();
    }

    template <typename Array>
    static std::vector<int> array_extents() {
        std::vector<int> extents;
        if constexpr (std::is_array_v<Array>) {
            extents = array_extents<std::remove_extent_t<Array>>();
            extents.push_back(int(std::extent_v<Array>));
        }
        return extents;
    }

    template <typename Model>
    static Buffer make_dense(const Model &model, const int *order, AllocateFn allocate_fn,
                             DeallocateFn deallocate_fn) {
        const halide_dimension_t *shape = model.raw_buffer()->dim;
        Buffer dense(has_static_halide_type ? static_halide_type() : model.type(), nullptr,
                     model.dimensions(), shape);
        dense.set_dense_strides(order);
        dense.allocate(allocate_fn, deallocate_fn);
        return dense;
    }

    template <typename Change>
    Buffer changed(const Change &change) const {
        Buffer view(*this);
        change(view);
        return view;
    }

    Like<Mutable> copied_into(Like<Mutable> target) const {
        target.copy_from(*this);
        return target;
    }

    Buffer<void> host_view() const {
        halide_buffer_t view = *this->raw_buffer();
        view.device = 0;
        view.device_interface = nullptr;
        return Buffer<void>(view);
    }

    template <size_t Size>
    static void copy_bytes(halide_buffer_t *to, const halide_buffer_t *from) {
        using Bytes = std::array<uint8_t, Size>;
        const auto copy_one = [](Bytes &a, const Bytes &b) { std::memmove(&a, &b, Size); };
        Detail::ValueWalk<Bytes, const Bytes>::run(copy_one, {to, from});
    }

    HALIDE_ALWAYS_INLINE const Value &element_at(ptrdiff_t offset) const {
        static_assert(has_static_halide_type, "Use as<T>() to reach a Buffer<void>'s elements.");
        assert(!this->device_dirty() && "Call copy_to_host before using the host's data.");
        return *reinterpret_cast<const Value *>(reinterpret_cast<const Stored *>(data()) + offset);
    }

    // The flag is tested first so that threads can write different elements at once.
    HALIDE_ALWAYS_INLINE Value &for_writing(const Value &element) {
        if (!this->host_dirty()) this->set_host_dirty();
        return const_cast<Value &>(element);
    }

    // Visits the dimensions that Fn has coordinates for. The others stay at their mins.
    template <typename Fn, typename Visitor>
    void visit(const Visitor &visitor) const {
        int count = this->dimensions();
        Detail::PerDimension<int> position(count);
        for (int d = 0; d < count; d++) position.data()[d] = this->min(d);
        if constexpr (!Detail::takes_position_array<Fn>) {
            assert(Detail::coordinate_count<Fn>() <= count && "Too many coordinates.");
            count = Detail::coordinate_count<Fn>();
        }
        Detail::visit_positions(this->raw_buffer()->dim, count, position.data(), visitor);
    }
};

} // namespace Runtime
} // namespace Halide

#endif
