// Times an operation, with the interface and the include guard of Halide 21's header.
//
// Each function reports the fastest sample, which is the one least disturbed by other work. For a
// pipeline that runs on a device, call device_sync inside the operation.
#ifndef BENCHMARK_H
#define BENCHMARK_H

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

namespace Halide {
namespace Tools {

inline std::chrono::steady_clock::time_point benchmark_now() {
    return std::chrono::steady_clock::now();
}

inline double benchmark_duration_seconds(std::chrono::steady_clock::time_point start,
                                         std::chrono::steady_clock::time_point end) {
    return std::chrono::duration<double>(end - start).count();
}

// Seconds per call, in the best of `samples` runs of `iterations` calls.
inline double benchmark(uint64_t samples, uint64_t iterations,
                        const std::function<void()> &operation) {
    double fastest = std::numeric_limits<double>::infinity();
    while (samples-- > 0) {
        const auto start = benchmark_now();
        for (uint64_t call = 0; call < iterations; call++) operation();
        fastest = (std::min)(fastest, benchmark_duration_seconds(start, benchmark_now()));
    }
    return fastest / double(iterations);
}

constexpr uint64_t kBenchmarkMaxIterations = 1000000000;

struct BenchmarkConfig {
    double min_time = 0.1; // seconds to spend at least
    double max_time = 0.4; // seconds after which to stop, once there are three samples
    uint64_t max_iters_per_sample = 1000000;
    double accuracy = 0.03; // stop when the three best samples are this close, as a fraction
};

struct BenchmarkResult {
    double wall_time; // seconds per call in the best sample
    uint64_t samples; // these two leave out the runs that chose the length of a sample
    uint64_t iterations;
    double accuracy; // how much slower the third best sample was, as a fraction

    operator double() const { return wall_time; }
};

// Chooses the numbers of samples and iterations itself.
inline BenchmarkResult benchmark(const std::function<void()> &operation,
                                 const BenchmarkConfig &config = {}) {
    const uint64_t most =
        std::clamp<uint64_t>(config.max_iters_per_sample, 1, kBenchmarkMaxIterations);
    const double sample_time = (std::max)(config.min_time / 10, 1e-5);

    uint64_t iterations = 1;
    double first;
    while ((first = benchmark(1, iterations, operation)) * double(iterations) < sample_time &&
           iterations < most) {
        iterations = (std::min)(most, 2 * iterations);
    }

    std::vector<double> times = {first}; // in rising order
    double spent = first * double(iterations), spread = 0;
    while (times.size() < 3 || spent < config.min_time ||
           (spread > config.accuracy && spent < config.max_time)) {
        const double time = benchmark(1, iterations, operation);
        times.insert(std::upper_bound(times.begin(), times.end(), time), time);
        spent += (std::max)(time * double(iterations), 1e-6);
        if (times.size() >= 3 && times[0] > 0) spread = times[2] / times[0] - 1;
    }
    return {times[0], times.size(), times.size() * iterations, spread};
}

} // namespace Tools
} // namespace Halide

#endif
