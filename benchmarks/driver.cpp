// Runs or times any compiled pipeline, knowing only its metadata.
//
//   driver run NAME=VALUE...            call it once and write each output to NAME.bin
//   driver time SECONDS NAME=VALUE...   print median and best seconds a call, and peak bytes
//   driver copy SECONDS NAME=VALUE...   the same for a memcpy that moves as many bytes
//
// Compiled with ON_GPU, `time` includes the copies to the GPU and back, and `copy` is from one part
// of its memory to another. There is then one more mode:
//
//   driver resident SECONDS NAME=VALUE...   the time of a call whose buffers stay on the GPU
//
// A scalar's VALUE is a number. A buffer's is MIN:EXTENT:STRIDE for each dimension, joined by
// commas, and its elements are read from NAME.bin in the working directory.

#include "HalideRuntime.h"
#ifdef ON_GPU
#include "HalideRuntimeCuda.h"
#endif

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <new>
#include <sstream>
#include <string>
#include <vector>

// The pipeline is built with `-f pipeline`.
extern "C" int pipeline_argv(void **arguments);
extern "C" const halide_filter_metadata_t *pipeline_metadata();

namespace {

[[noreturn]] void fail(const std::string &message) {
    std::fprintf(stderr, "driver: %s\n", message.c_str());
    std::exit(1);
}

void check(int code) {
    if (code) fail("error code " + std::to_string(code));
}

uint8_t *allocate(size_t bytes) {
    constexpr size_t alignment = 128;  // As Halide::Runtime::Buffer allocates.
    return static_cast<uint8_t *>(
        operator new((bytes / alignment + 1) * alignment, std::align_val_t(alignment)));
}

struct Argument {
    std::string file;
    bool is_output = false;
    size_t bytes = 0;
    std::vector<halide_dimension_t> shape;
    halide_buffer_t buffer{};
    alignas(8) uint8_t scalar[8] = {};

    template <typename T> void *store(T value) { return std::memcpy(scalar, &value, sizeof value); }

    void *parse_scalar(halide_type_t type, const std::string &text) {
        if (type.code != halide_type_float) {
            return store(std::stoll(text));  // Little-endian, so a narrower type reads the same.
        }
        return type.bits == 32 ? store(std::stof(text)) : store(std::stod(text));
    }

    void *load_buffer(const halide_filter_argument_t &about, const std::string &text) {
        file = std::string(about.name) + ".bin";
        is_output = about.kind == halide_argument_kind_output_buffer;
        std::istringstream fields(text);
        size_t elements = 1;
        halide_dimension_t dim{};
        for (char mark; fields >> dim.min >> mark >> dim.extent >> mark >> dim.stride; fields >> mark) {
            shape.push_back(dim);
            elements += size_t(dim.extent - 1) * dim.stride;
        }
        bytes = elements * ((about.type.bits + 7) / 8);
        buffer.type = about.type;
        buffer.dimensions = int(shape.size());
        buffer.dim = shape.data();
        buffer.host = allocate(bytes);
        if (!std::ifstream(file, std::ios::binary).read(reinterpret_cast<char *>(buffer.host), bytes)) {
            fail("cannot read " + std::to_string(bytes) + " bytes from " + file);
        }
        return &buffer;
    }

    void save() const {
        if (!std::ofstream(file, std::ios::binary).write(reinterpret_cast<char *>(buffer.host), bytes)) {
            fail("cannot write " + file);
        }
    }
};

// getrusage would count the memory of the process that started this one.
long peak_bytes() {
    std::ifstream status("/proc/self/status");
    long kilobytes = 0;
    for (std::string word; status >> word;) {
        if (word == "VmHWM:") status >> kilobytes;
    }
    return kilobytes * 1024;
}

template <typename Call> void report_time(double budget, Call call) {
    auto seconds_for = [&](int calls) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < calls; i++) call();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    call();
    // Batch quick calls, so that reading the clock does not count.
    const int batch = std::max(1, int(1e-4 / seconds_for(1)));
    std::vector<double> samples;
    for (double spent = 0; spent < budget || samples.size() < 3; spent += samples.back() * batch) {
        samples.push_back(seconds_for(batch) / batch);
    }
    std::sort(samples.begin(), samples.end());
    std::printf("%.9g %.9g %ld\n", samples[samples.size() / 2], samples.front(), peak_bytes());
}

#ifdef ON_GPU
void report_copy_time(double budget, size_t traffic) {
    halide_dimension_t dim{0, int(traffic / 16 + 1), 1};
    halide_buffer_t from{};
    from.type = halide_type_of<uint64_t>();
    from.dimensions = 1;
    from.dim = &dim;
    halide_buffer_t to = from;
    const halide_device_interface_t *gpu = halide_cuda_device_interface();
    for (halide_buffer_t *each : {&from, &to}) check(halide_device_malloc(nullptr, each, gpu));
    from.set_device_dirty();
    report_time(budget, [&] {
        check(halide_buffer_copy(nullptr, &from, gpu, &to));
        check(halide_device_sync(nullptr, &to));
    });
}

// Halide needs the flags and the copies. To Halogen they are nothing, unless a buffer is resident.
int call_on_gpu(std::deque<Argument> &arguments, void **pointers, bool is_resident) {
    halide_buffer_t *output = nullptr;
    for (Argument &argument : arguments) {
        halide_buffer_t *buffer = &argument.buffer;
        if (argument.is_output) output = buffer;
        if (!buffer->host || (is_resident && buffer->device)) continue;
        buffer->set_host_dirty(!argument.is_output);
        if (is_resident) check(halide_copy_to_device(nullptr, buffer, halide_cuda_device_interface()));
    }
    if (int code = pipeline_argv(pointers)) return code;
    for (Argument &argument : arguments) {
        if (argument.is_output && !is_resident) check(halide_copy_to_host(nullptr, &argument.buffer));
    }
    return is_resident ? halide_device_sync(nullptr, output) : 0;
}
#else
// Reads half of the traffic and writes the other half, on the pipeline's own thread pool.
void report_copy_time(double budget, size_t traffic) {
    static constexpr size_t chunk = 1 << 20;
    struct Copy {
        size_t bytes;
        uint8_t *from = allocate(bytes), *to = allocate(bytes);
    } copy{traffic / 2};
    std::memset(copy.from, 1, copy.bytes);
    auto task = [](void *, int index, uint8_t *closure) {
        const Copy &job = *reinterpret_cast<Copy *>(closure);
        const size_t start = index * chunk;
        std::memcpy(job.to + start, job.from + start, std::min(chunk, job.bytes - start));
        return 0;
    };
    const int tasks = int((copy.bytes + chunk - 1) / chunk);
    report_time(budget, [&] {
        halide_do_par_for(nullptr, task, 0, tasks, reinterpret_cast<uint8_t *>(&copy));
    });
}
#endif

}  // namespace

int main(int argc, char **argv) {
    const std::string mode = argc > 1 ? argv[1] : "";
    const bool timed = (mode == "time" || mode == "copy" || mode == "resident") && argc > 2;
    if (!timed && mode != "run") fail("usage: driver run|time SECONDS|copy SECONDS NAME=VALUE...");
    std::map<std::string, std::string> values;
    for (int i = timed ? 3 : 2; i < argc; i++) {
        const std::string setting = argv[i];
        values[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
    }

    const halide_filter_metadata_t &metadata = *pipeline_metadata();
    std::deque<Argument> arguments;
    std::vector<void *> pointers;
    size_t traffic = 0;
    for (int i = 0; i < metadata.num_arguments; i++) {
        const halide_filter_argument_t &about = metadata.arguments[i];
        if (!values.count(about.name)) fail(std::string("no value for ") + about.name);
        Argument &argument = arguments.emplace_back();
        pointers.push_back(about.kind == halide_argument_kind_input_scalar
                               ? argument.parse_scalar(about.type, values[about.name])
                               : argument.load_buffer(about, values[about.name]));
        traffic += argument.bytes;
    }

#ifdef ON_GPU
    auto call = [&] { check(call_on_gpu(arguments, pointers.data(), mode == "resident")); };
#else
    auto call = [&] { check(pipeline_argv(pointers.data())); };
#endif
    if (mode == "time" || mode == "resident") {
        report_time(std::stod(argv[2]), call);
    } else if (mode == "copy") {
        report_copy_time(std::stod(argv[2]), traffic);
    } else {
        call();
        for (const Argument &argument : arguments) {
            if (argument.is_output) argument.save();
        }
    }
}
