// Uses halide_benchmark.h as a program written for Halide would. A sleep lasts at least as long as
// it is asked to, so none of these checks depends on the machine's speed.
#include <cassert>
#include <cstdio>
#include <thread>

#include "halide_benchmark.h"

using namespace Halide::Tools;

int main() {
    uint64_t calls = 0;
    const auto millisecond = [&] {
        calls++;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };

    auto start = benchmark_now();
    const double best = benchmark(3, 4, millisecond);
    assert(calls == 12);
    assert(best >= 0.001 && 12 * best <= benchmark_duration_seconds(start, benchmark_now()));

    BenchmarkConfig config;
    config.min_time = 0.02;
    config.max_time = 0.04;
    calls = 0;
    start = benchmark_now();
    const BenchmarkResult result = benchmark(millisecond, config);
    const double spent = benchmark_duration_seconds(start, benchmark_now());
    assert(result.samples >= 3 && result.iterations >= result.samples);
    assert(result.iterations <= calls && spent >= config.min_time);
    assert(result.wall_time >= 0.001 && result.wall_time * double(result.iterations) <= spent);
    assert(double(result) == result.wall_time && result.accuracy >= 0);

    assert(benchmark([] {}, config) >= 0);
    std::puts("done");
}
