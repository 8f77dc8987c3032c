// A stand-in for libcuda.so.1 that interprets PTX on the CPU, for tests on machines with no GPU.
//
// It is stricter than a GPU: an access out of bounds, a read of unwritten memory, a race and a
// divergent barrier are all faults. As on a GPU, a kernel's fault is reported by every later call.
// It says nothing about speed, warps or the timing of streams.

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "launch.h"
#include "parser.h"

namespace {

constexpr uint32_t MOST_SHARED_BYTES = 64 * 1024;

struct Copy2D {
    struct Side {
        size_t x, y;
        int memory_type; // 1 is the host and 2 the device.
        uint64_t host, device, array;
        size_t pitch;
    } from, to;
    size_t width, height;
};

struct Device {
    std::mutex mutex;
    bool is_initialized = false;
    Heap heap;
    Clock clock;
    uint64_t instructions_left = -1;
    Result sticky = SUCCESS;
    std::string fault;
    std::map<std::string, int64_t> counts;
    std::map<std::string, std::pair<int, Result>> planned_failures; // After so many good calls.
    uintptr_t contexts = 1;                                         // The first is the primary one.
};

// Never destroyed, since programs call the driver from their own destructors.
Device &device = *new Device;
thread_local std::vector<void *> *context_stack;

std::vector<void *> &contexts() {
    if (!context_stack) context_stack = new std::vector<void *>;
    return *context_stack;
}

void require(bool condition, Result code, const char *message) {
    if (!condition) throw Fault{code, message};
}

int setting(const char *name, int otherwise) {
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}

Result report(const Fault &fault) {
    fprintf(stderr, "simulated GPU: %s\n", fault.message.c_str());
    device.fault = fault.message;
    return fault.code;
}

enum Needs { NOTHING, DRIVER, CONTEXT };

// Holds the device for the length of one call, and checks what the driver would.
struct Entry {
    std::lock_guard<std::mutex> lock{device.mutex};

    Result admit(const char *name, Needs needs) {
        device.counts[name]++;
        auto planned = device.planned_failures.find(name);
        if (planned != device.planned_failures.end() && planned->second.first-- == 0) {
            return planned->second.second;
        }
        require(needs < DRIVER || device.is_initialized, NOT_INITIALIZED, "cuInit was not called");
        if (needs < CONTEXT) return SUCCESS;
        require(!contexts().empty(), INVALID_CONTEXT, "this thread has no context");
        return device.sticky;
    }
};

uint8_t *bytes_at(uint64_t address, size_t size, bool is_device, bool is_written) {
    if (!is_device) return reinterpret_cast<uint8_t *>(address);
    Memory &memory = device.heap.find(address);
    uint64_t offset = Heap::offset_of(address);
    memory.check_bounds(offset, size);
    if (is_written) memory.note_copy(offset, size);
    return memory.bytes.data() + offset;
}

void copy(uint64_t to, bool to_device, uint64_t from, bool from_device, size_t size) {
    const uint8_t *source = bytes_at(from, size, from_device, false);
    memcpy(bytes_at(to, size, to_device, true), source, size);
    if (to_device != from_device) device.counts[to_device ? "uploaded" : "downloaded"] += size;
}

void copy_rows(const Copy2D &rows) {
    require(rows.width <= std::min(rows.from.pitch, rows.to.pitch), INVALID_VALUE, "small pitch");
    require(std::max(rows.from.pitch, rows.to.pitch) <= INT32_MAX, INVALID_VALUE, "large pitch");
    for (size_t y = 0; y < rows.height; y++) {
        auto row = [y](const Copy2D::Side &side) {
            uint64_t base = side.memory_type == 2 ? side.device : side.host;
            return base + side.x + (side.y + y) * side.pitch;
        };
        copy(row(rows.to), rows.to.memory_type == 2, row(rows.from), rows.from.memory_type == 2,
             rows.width);
    }
}

void note_stream(void *stream) { device.counts["stream " + std::to_string(uintptr_t(stream))]++; }

void launch(const Kernel &kernel, Shape grid, Shape block, uint32_t shared_bytes, void **values) {
    require(kernel.context == contexts().back(), INVALID_HANDLE, "the kernel of another context");
    require(grid.count() && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535,
            INVALID_VALUE, "the grid is empty or too large");
    require(block.count() && block.count() <= kernel.most_threads && block.z <= 64, INVALID_VALUE,
            "the block is empty or too large");
    require(shared_bytes <= kernel.most_dynamic_shared_bytes, INVALID_VALUE,
            "too much shared memory");
    Launch run(kernel, device.heap, device.clock, shared_bytes, values);
    run.most_instructions = device.instructions_left;
    try {
        run.run(grid, block);
    } catch (const Fault &fault) {
        device.sticky = report(fault);
    }
    device.instructions_left -= std::min(run.instructions, device.instructions_left);
    device.counts["instructions"] += run.instructions;
    device.counts["threads"] += grid.count() * block.count();
    if (const char *path = getenv("SIMULATED_GPU_REPORT")) {
        std::ofstream(path) << device.counts["instructions"];
    }
}

int attribute(int which) {
    switch (which) {
    case 75: return 7; // The compute capability is 7.5.
    case 76: return 5;
    case 97: return MOST_SHARED_BYTES;
    default: throw Fault{NOT_SUPPORTED, "the simulator does not know this attribute"};
    }
}

Module *load(const char *text) {
    Module *module = new Module(Parser(text).parse_module());
    for (auto &[name, kernel] : *module) kernel.context = contexts().back();
    return module;
}

} // namespace

#define API(needs, name, parameters, ...)                                   \
    extern "C" __attribute__((visibility("default"))) int name parameters { \
        Entry entry;                                                        \
        try {                                                               \
            if (Result refusal = entry.admit(#name, needs)) return refusal; \
            __VA_ARGS__;                                                    \
            return SUCCESS;                                                 \
        } catch (const Fault &fault) {                                      \
            return report(fault);                                           \
        }                                                                   \
    }

// clang-format off
API(NOTHING, cuInit, (unsigned),
    if (!setting("SIMULATED_GPUS", 1)) return NO_DEVICE;
    device.is_initialized = true)
API(NOTHING, cuGetErrorString, (int code, const char **text),
    *text = code == OUT_OF_MEMORY ? "out of memory" : code == NO_DEVICE ? "no device" : "simulated")
API(DRIVER, cuDeviceGetCount, (int *count), *count = setting("SIMULATED_GPUS", 1))
API(DRIVER, cuDeviceGet, (int *handle, int number),
    if (number < 0 || number >= setting("SIMULATED_GPUS", 1)) return INVALID_DEVICE;
    device.counts["device"] = *handle = number)
API(DRIVER, cuDeviceGetAttribute, (int *value, int which, int), *value = attribute(which))
API(DRIVER, cuDeviceGetName, (char *name, int size, int), snprintf(name, size, "simulated GPU"))

API(DRIVER, cuDevicePrimaryCtxRetain, (uintptr_t *context, int), *context = 1)
API(DRIVER, cuDevicePrimaryCtxRelease_v2, (int))
API(DRIVER, cuCtxCreate_v2, (void **context, unsigned, int),
    contexts().push_back(*context = reinterpret_cast<void *>(++device.contexts)))
API(DRIVER, cuCtxDestroy_v2, (void *))
API(DRIVER, cuCtxPushCurrent_v2, (void *context),
    require(uintptr_t(context) - 1 < device.contexts, INVALID_CONTEXT, "no such context");
    contexts().push_back(context))
API(DRIVER, cuCtxPopCurrent_v2, (void **context),
    require(!contexts().empty(), INVALID_CONTEXT, "this thread has no context");
    if (context) *context = contexts().back();
    contexts().pop_back())
API(DRIVER, cuCtxGetCurrent, (void **context),
    *context = contexts().empty() ? nullptr : contexts().back())
API(CONTEXT, cuCtxGetDevice, (int *handle), *handle = 0)
API(CONTEXT, cuCtxSynchronize, ())
API(CONTEXT, cuStreamCreate, (int64_t *stream, unsigned),
    *stream = 100 + device.counts["cuStreamCreate"])
API(CONTEXT, cuStreamSynchronize, (void *stream), note_stream(stream))

API(CONTEXT, cuModuleLoadData, (Module **module, const char *text), *module = load(text))
API(CONTEXT, cuModuleUnload, (Module *module), delete module)
API(CONTEXT, cuModuleGetFunction, (Kernel **kernel, Module *module, const char *name),
    require(module->count(name), NOT_FOUND, "no such kernel");
    *kernel = &module->at(name))
API(CONTEXT, cuFuncSetAttribute, (Kernel *kernel, int which, unsigned bytes),
    require(which == 8, NOT_SUPPORTED, "the simulator does not know this attribute");
    if (bytes > MOST_SHARED_BYTES) return INVALID_VALUE;
    kernel->most_dynamic_shared_bytes = bytes)
API(CONTEXT, cuLaunchKernel,
    (Kernel *kernel, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
     unsigned block_z, unsigned shared_bytes, void *stream, void **values, void **),
    note_stream(stream);
    launch(*kernel, {x, y, z}, {block_x, block_y, block_z}, shared_bytes, values))

API(CONTEXT, cuMemAlloc_v2, (uint64_t *address, size_t size),
    require(size, INVALID_VALUE, "an allocation of no bytes");
    uint64_t capacity = setting("SIMULATED_GPU_BYTES", 1 << 28);
    if (size > capacity - std::min(capacity, device.heap.live_bytes)) return OUT_OF_MEMORY;
    *address = device.heap.allocate(size))
API(CONTEXT, cuMemFree_v2, (uint64_t address), device.heap.free(address))
API(CONTEXT, cuMemcpyHtoDAsync_v2, (uint64_t to, uint64_t from, size_t size, void *stream),
    note_stream(stream); copy(to, true, from, false, size))
API(CONTEXT, cuMemcpyDtoHAsync_v2, (uint64_t to, uint64_t from, size_t size, void *stream),
    note_stream(stream); copy(to, false, from, true, size))
API(CONTEXT, cuMemcpyDtoDAsync_v2, (uint64_t to, uint64_t from, size_t size, void *stream),
    note_stream(stream); copy(to, true, from, true, size))
API(CONTEXT, cuMemcpy2DAsync_v2, (const Copy2D *rows, void *stream),
    note_stream(stream); copy_rows(*rows))

// ---- What only Halide's runtime asks for. Its code is a check on the simulator.

API(CONTEXT, cuModuleLoadDataEx, (Module **module, const char *text), *module = load(text))
API(DRIVER, cuCtxGetApiVersion, (void *, unsigned *version), *version = 3020)
API(CONTEXT, cuMemcpyHtoD_v2, (uint64_t to, uint64_t from, size_t size),
    copy(to, true, from, false, size))
API(CONTEXT, cuMemcpyDtoH_v2, (uint64_t to, uint64_t from, size_t size),
    copy(to, false, from, true, size))
API(CONTEXT, cuMemcpyDtoD_v2, (uint64_t to, uint64_t from, size_t size),
    copy(to, true, from, true, size))
API(NOTHING, cuProfilerStop, ())
#define UNUSED(name) API(NOTHING, name, (), require(false, NOT_SUPPORTED, #name " is not simulated"))
UNUSED(cuDeviceTotalMem_v2) UNUSED(cuPointerGetAttribute) UNUSED(cuMemcpy3D_v2)

// ---- For tests

// The calls of a function by its name, or one of the totals that this file keeps.
API(NOTHING, simulator_count, (const char *name, int64_t *count),
    device.counts["allocations"] = device.heap.live_count;
    *count = device.counts[name])
// Makes one call of a function fail, after so many have passed.
API(NOTHING, simulator_plan_failure, (const char *name, int after, Result code),
    device.planned_failures[name] = {after, code})
// Takes the last fault's message, and makes the device usable again.
API(NOTHING, simulator_take_fault, (char *message, int size),
    snprintf(message, size, "%s", device.fault.c_str());
    device.fault.clear();
    device.sticky = SUCCESS)
// A kernel that would take the total past this many instructions fails as "too long".
API(NOTHING, simulator_limit_instructions, (int64_t count), device.instructions_left = count)
API(NOTHING, simulator_allow_unwritten_reads, (int allows),
    device.clock.allows_unwritten_reads = allows)
// Fills all memory with junk, so that what an earlier run left in a pool cannot hide a missing copy.
API(NOTHING, simulator_forget_contents, (), device.heap.forget_contents())
    // clang-format on
