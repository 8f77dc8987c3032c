// An application whose threads share one image. It is a program, and a plugin for plugin_host.c.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cassert>
#include <cstring>
#include <thread>
#include <vector>

#include "HalideBuffer.h"
#include "slow_tasks.h"

extern "C" {
#include "pipelines.h"
}

namespace {

using Image = Halide::Runtime::Buffer<int, 2>;

// The first pipelines of the table, which take the same arguments. The last needs a GPU.
enum { CPU_KINDS = 5, KINDS = 6 };

int call(int (*run)(void **), Image image, Image out) {
    int n = 4, m = 3;
    void *argv[] = {image.raw_buffer(), &n, &m, out.raw_buffer()};
    return run(argv);
}

Image new_image() {
    Image image(90, 70);
    image.for_each_element([&](int x, int y) { image(x, y) = x * x + 7 * y; });
    return image;
}

void check_call(const Image &image, int kind, int round) {
    int side = kind < CPU_KINDS ? 20 + 13 * round % 50 : 5;
    Image part = image.cropped(0, round % 20, side), got(side, side), wanted(side, side);
    assert(call(pipelines[kind].run, part, got) == 0);
    assert(call(pipelines[kind].run_unscheduled, part, wanted) == 0);
    assert(!memcmp(got.data(), wanted.data(), got.size_in_bytes()));
}

void check_calls(const Image &image, int kinds, int round) {
    for (int i = 0; i < kinds; i++) check_call(image, (i + round) % kinds, round);
}

// Runs `act` at least once, and until every caller is done.
void beside_callers(int count, int kinds, void (*act)(const Image &, int)) {
    const Image image = new_image();
    std::atomic<int> busy{count};
    std::vector<std::thread> callers;
    for (int i = 0; i < count; i++) {
        callers.emplace_back([&, i] {
            for (int round = 0; round < 2; round++) check_calls(image, kinds, i + round);
            busy--;
        });
    }
    int round = 0;
    do act(image, round++);
    while (busy);
    for (std::thread &caller : callers) caller.join();
}

void disturb_the_runtime(const Image &image, int round) {
    halide_set_num_threads(2 + round % 4);
    check_calls(image, CPU_KINDS, round);
    halide_memoization_cache_set_size(round % 2 * 5000);
    halogen_release_scratch();
    halide_reuse_device_allocations(nullptr, round % 2);
    halide_shutdown_thread_pool();
}

void fork_and_call(const Image &image, int round) {
    check_calls(image, CPU_KINDS, round);
    pid_t child = fork();
    if (child == 0) {
#ifdef __SANITIZE_THREAD__
        halide_set_num_threads(1); // It cannot start threads after such a fork.
#endif
        check_calls(image, CPU_KINDS, round);
        halide_shutdown_thread_pool();
        _exit(0);
    }
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

void exit_beside_callers() {
    static const Image *image = new Image(new_image());
    static std::atomic<int> calls;
    for (int i = 0; i < 4; i++) {
        std::thread([] {
            while (true) check_calls(*image, CPU_KINDS, calls++);
        }).detach();
    }
    while (calls < 10) usleep(100);
}

// Its destructor runs a pipeline while the program exits, or the plugin is unloaded.
struct LastCaller {
    bool is_wanted = false;
    ~LastCaller() {
        if (is_wanted) check_calls(new_image(), CPU_KINDS, 0);
    }
} last_caller;

} // namespace

// The simulated driver never frees a thread's stack of contexts.
extern "C" const char *__lsan_default_suppressions() { return "leak:cuCtxPushCurrent_v2"; }

extern "C" int run_plugin() {
    last_caller.is_wanted = true;
    halide_set_num_threads(3);
    halide_set_custom_do_task(pause_in_first_task);
    check_calls(new_image(), KINDS, 1);
    return 0;
}

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    halide_set_num_threads(4);
    halide_set_custom_do_task(pause_in_first_task);
    if (is("sixteen_callers")) {
        beside_callers(16, KINDS, disturb_the_runtime);
    } else if (is("fork")) {
        for (int round = 0; round < 3; round++) fork_and_call(new_image(), round);
    } else if (is("fork_beside_callers")) {
        beside_callers(4, CPU_KINDS, fork_and_call);
    } else {
        assert(is("exit"));
        last_caller.is_wanted = true;
        exit_beside_callers();
    }
}
