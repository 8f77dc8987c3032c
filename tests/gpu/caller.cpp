// Calls `pipeline`, which gives 2 * (image(x, y) + image(x + 1, y)) by way of a stored Func, in the
// ways that a C++ program can. The argument names the case.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "HalideBuffer.h"
#include "HalideRuntimeCuda.h"
#include "pipeline.h"

using Halide::Runtime::Buffer;

#define EXPECT(condition)                                                     \
    if (!(condition)) {                                                       \
        std::fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition); \
        std::exit(1);                                                         \
    }

namespace {

constexpr int WIDTH = 37, HEIGHT = 9;

template <typename... Arguments>
int driver(const char *name, Arguments... arguments) {
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    EXPECT(function);
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

int64_t count(const std::string &name) {
    int64_t total;
    driver("simulator_count", name.c_str(), &total);
    return total;
}

Buffer<int> ramp() {
    Buffer<int> image(WIDTH + 1, HEIGHT);
    image.for_each_element([&](int x, int y) { image(x, y) = x + 100 * y; });
    return image;
}

void expect_right(const Buffer<int> &out) {
    out.for_each_element([&](int x, int y) { EXPECT(out(x, y) == 2 * (2 * x + 1 + 200 * y)); });
}

int call() {
    Buffer<int> image = ramp(), out(WIDTH, HEIGHT);
    int code = pipeline(image, out);
    if (code == 0) expect_right(out);
    EXPECT(!image.has_device_allocation() && !out.has_device_allocation());
    return code;
}

void plain() { std::printf("%d\n", call()); }

void resident() {
    Buffer<int> image = ramp(), out(WIDTH, HEIGHT);
    EXPECT(image.copy_to_device(halide_cuda_device_interface()) == 0);
    EXPECT(out.device_malloc(halide_cuda_device_interface()) == 0);
    out.fill(0);
    Buffer<int> left = out.cropped(0, 0, 20), right = out.cropped(0, 20, WIDTH - 20);
    EXPECT(pipeline(image, left) == 0 && pipeline(image, right) == 0);
    EXPECT(left.device_dirty() && out.data()[1] == 0);
    EXPECT(left.device_sync() == 0 && left.copy_to_host() == 0 && right.copy_to_host() == 0);
    expect_right(out);
}

void *context, *stream;
int contexts_held;

void own_context() {
    uint64_t pixels, results;
    Buffer<int> image = ramp(), out(WIDTH, HEIGHT);
    EXPECT(driver("cuInit", 0u) == 0 && driver("cuCtxCreate_v2", &context, 0u, 0) == 0);
    EXPECT(driver("cuStreamCreate", &stream, 1u) == 0);
    EXPECT(driver("cuMemAlloc_v2", &pixels, image.size_in_bytes()) == 0);
    EXPECT(driver("cuMemAlloc_v2", &results, out.size_in_bytes()) == 0);
    EXPECT(driver("cuMemcpyHtoDAsync_v2", pixels, image.data(), image.size_in_bytes(), stream) ==
           0);
    halide_set_cuda_acquire_context([](void *, void **given, bool) {
        *given = context;
        return contexts_held++, 0;
    });
    halide_set_cuda_release_context([](void *) { return contexts_held--, 0; });
    halide_set_cuda_get_stream([](void *, void *, void **given) { return *given = stream, 0; });

    Buffer<int> from(nullptr, WIDTH + 1, HEIGHT), to(nullptr, WIDTH, HEIGHT);
    EXPECT(halide_cuda_wrap_device_ptr(nullptr, from, pixels) == 0);
    EXPECT(halide_cuda_wrap_device_ptr(nullptr, to, results) == 0);
    EXPECT(pipeline(from, to) == 0 && halide_cuda_get_device_ptr(nullptr, to) == results);
    for (auto *each : {&from, &to}) EXPECT(halide_cuda_detach_device_ptr(nullptr, *each) == 0);
    EXPECT(driver("cuMemcpyDtoHAsync_v2", out.data(), results, out.size_in_bytes(), stream) == 0);
    EXPECT(driver("cuStreamSynchronize", stream) == 0);
    expect_right(out);
    halide_device_release(nullptr, halide_cuda_device_interface());
    EXPECT(contexts_held == 0);
    EXPECT(driver("cuMemFree_v2", pixels) == 0 && driver("cuMemFree_v2", results) == 0);
}

void only_own_context() {
    own_context();
    EXPECT(count("stream 0") == 0 && count("cuDevicePrimaryCtxRetain") == 0);
    EXPECT(count("allocations") == 0 && count("cuModuleUnload") == 1);
}

void pool() {
    for (int i = 0; i < 3; i++) EXPECT(call() == 0);
    EXPECT(count("cuMemAlloc_v2") <= 3 && count("allocations") > 0);
    EXPECT(count("cuModuleLoadData") == 1 && count("cuDevicePrimaryCtxRetain") == 1);
    halide_reuse_device_allocations(nullptr, false);
    EXPECT(count("allocations") == 0 && call() == 0 && count("allocations") == 0);
    halide_reuse_device_allocations(nullptr, true);
    EXPECT(call() == 0 && count("allocations") > 0);
    halide_device_release(nullptr, halide_cuda_device_interface());
    EXPECT(count("allocations") == 0 && count("cuDevicePrimaryCtxRelease_v2") == 1);
    EXPECT(call() == 0);
}

int messages, host_blocks;

// Fails each call that a run makes of each of the driver's functions, one at a time.
void failures() {
    halide_set_error_handler([](void *, const char *) { messages++; });
    halide_set_custom_malloc([](void *, size_t size) {
        return host_blocks++, std::aligned_alloc(128, (size + 127) / 128 * 128);
    });
    halide_set_custom_free([](void *, void *block) { host_blocks--, std::free(block); });
    const std::map<std::string, int> codes = {
        {"cuDevicePrimaryCtxRetain", halide_error_code_gpu_device_error},
        {"cuModuleLoadData", halide_error_code_gpu_device_error},
        {"cuModuleGetFunction", halide_error_code_gpu_device_error},
        {"cuMemAlloc_v2", halide_error_code_device_malloc_failed},
        {"cuMemcpyHtoDAsync_v2", halide_error_code_copy_to_device_failed},
        {"cuLaunchKernel", halide_error_code_device_run_failed},
        {"cuMemcpyDtoHAsync_v2", halide_error_code_copy_to_host_failed},
    };
    for (const auto &[function, wanted] : codes) {
        int passes = 0;
        for (int code = -1; code; passes++) {
            driver("simulator_plan_failure", function.c_str(), passes, 999);
            messages = 0;
            code = call();
            EXPECT(code == 0 || code == wanted);
            EXPECT(messages == (code != 0) && host_blocks == 0);
            halide_device_release(nullptr, halide_cuda_device_interface());
            EXPECT(count("allocations") == 0);
            EXPECT(count("cuCtxPushCurrent_v2") == count("cuCtxPopCurrent_v2"));
        }
        driver("simulator_plan_failure", function.c_str(), -1, 999);
        EXPECT(passes > 1);
    }
}

} // namespace

int main(int, char **argv) {
    const std::map<std::string, void (*)()> cases = {
        {"plain", plain},
        {"resident", resident},
        {"own_context", own_context},
        {"only_own_context", only_own_context},
        {"pool", pool},
        {"failures", failures},
    };
    cases.at(argv[1])();
}
