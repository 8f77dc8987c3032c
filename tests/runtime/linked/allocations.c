/* Counts what the runtime takes from the system, and withholds it. The linker's --wrap sends the
 * runtime's calls here. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "HalideRuntimeCuda.h"
#include "calls.h"
#include "slow_tasks.h"

static atomic_long heap_bytes, mapped_bytes, requests, first_refused, last_refused;
/* Off while the test itself maps and unmaps. */
static atomic_bool is_watching;

static bool refuses(void) {
    long request = is_watching ? ++requests : -1;
    return first_refused <= request && request <= last_refused;
}

void *__real_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes) {
    void *block = refuses() ? NULL : __real_malloc(bytes);
    heap_bytes += (long)malloc_usable_size(block);
    return block;
}

void __real_free(void *block);
void __wrap_free(void *block) {
    heap_bytes -= (long)malloc_usable_size(block);
    __real_free(block);
}

void *__real_mmap(void *place, size_t bytes, int protection, int flags, int file, off_t offset);
void *__wrap_mmap(void *place, size_t bytes, int protection, int flags, int file, off_t offset) {
    if (refuses()) return MAP_FAILED;
    if (is_watching) mapped_bytes += (long)bytes;
    return __real_mmap(place, bytes, protection, flags, file, offset);
}

int __real_munmap(void *place, size_t bytes);
int __wrap_munmap(void *place, size_t bytes) {
    if (is_watching) mapped_bytes -= (long)bytes;
    return __real_munmap(place, bytes);
}

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    return refuses() ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

static void refuse_requests(long first, long last) {
    requests = 0;
    first_refused = first;
    last_refused = last;
}

static void check_nothing_is_left(void) {
    is_watching = true;
    halide_shutdown_thread_pool();
    halide_memoization_cache_cleanup();
    halide_device_release(NULL, halide_cuda_device_interface());
    halogen_release_scratch();
    is_watching = false;
    CHECK(heap_bytes == 0 && mapped_bytes == 0);
}

static int run_watched(struct call *call) {
    is_watching = true;
    int code = call->pipeline->run(call->argv);
    is_watching = false;
    return code;
}

/* The unscheduled pipeline allocates too, and what it keeps would hide a leak. */
static void check_outputs_and_leftovers(struct call *call) {
    check_nothing_is_left();
    CHECK(check_outputs(call));
    halogen_release_scratch();
}

/* Some requests can be done without: a thread, an entry of the cache, the first try at a mapping.
 */
static void refuse_each_request(struct call *call, long run_length) {
    int failures = 0;
    for (long point = 1; point == 1 || requests >= first_refused; point++) {
        refuse_requests(point, point + run_length - 1);
        int code = run_watched(call);
        if (code) {
            bool is_gpu_error = code == halide_error_code_device_malloc_failed ||
                                code == halide_error_code_gpu_device_error;
            CHECK(code == halide_error_code_out_of_memory || is_gpu_error);
            /* Tasks that fail at the same time each say so. */
            bool is_alone = run_length == 1 || halide_get_num_threads() == 1;
            CHECK(took_error(call->pipeline->name) || !is_alone);
            check_nothing_is_left();
            failures++;
        } else {
            check_outputs_and_leftovers(call);
        }
    }
    CHECK(failures > 0 || halide_get_num_threads() > 1);
}

static void *malloc_afresh(void *user_context, size_t bytes) { return malloc(bytes); }
static void free_at_once(void *user_context, void *block) { free(block); }

TEST(each_request_for_memory_or_a_thread_may_fail) {
    struct call call;
    start_usual_call(&call, chosen_pipeline());
    halide_set_custom_do_task(pause_in_first_task);
    /* The default allocator asks only when it has no block to reuse. This one asks every time. */
    for (int is_custom = 0; is_custom < 2; is_custom++) {
        for (int threads = 1; threads <= 3; threads += 2) {
            halide_set_num_threads(threads);
            refuse_each_request(&call, 1);
            refuse_each_request(&call, INT32_MAX);
        }
        halide_set_custom_malloc(malloc_afresh);
        halide_set_custom_free(free_at_once);
    }
}

TEST(each_request_for_a_large_block_may_fail) {
    struct call call;
    start_call(&call, chosen_pipeline());
    FOR_OPERANDS(operand, &call) {
        operand->dim[0].extent = operand->dim[1].stride = 32000;
        operand->dim[1].extent = 1;
        CHECK(is_scalar(operand) || give_memory(operand));
    }
    halide_set_num_threads(1);
    refuse_each_request(&call, 1);
    refuse_each_request(&call, 2);
}

TEST(each_request_for_gpu_memory_may_fail) {
    void *simulator = dlopen("libcuda.so.1", RTLD_NOW);
    int (*plan_failure)(const char *, int, int) = dlsym(simulator, "simulator_plan_failure");
    int (*count)(const char *, int64_t *) = dlsym(simulator, "simulator_count");
    struct call call;
    start_usual_call(&call, chosen_pipeline());
    int point = 0;
    for (int64_t live;; point++) {
        plan_failure("cuMemAlloc_v2", point, 2 /* out of memory */);
        int code = run_watched(&call);
        if (!code) break;
        CHECK_FAILS(code, halide_error_code_device_malloc_failed, "out of GPU memory");
        check_nothing_is_left();
        CHECK(count("allocations", &live) == 0 && live == 0);
    }
    CHECK(point > 1);
    check_outputs_and_leftovers(&call);
}

TEST(a_long_message_is_cut_short_without_memory) {
    char text[2000] = {0};
    memset(text, 'a', sizeof text - 1);
    refuse_requests(1, INT32_MAX);
    is_watching = true;
    CHECK_FAILS(halogen_fail(FRAME, -1, text, NULL), -1, "demo: aaaa");
    check_nothing_is_left();
}

TEST(a_trace_packet_is_never_cut_short) {
    char name[2000] = {0};
    memset(name, 'a', sizeof name - 1);
    FILE *file = tmpfile();
    halide_set_trace_file(fileno(file));
    refuse_requests(1, INT32_MAX);
    is_watching = true;
    halide_trace(NULL, &(halide_trace_event_t){.func = name, .event = halide_trace_produce});
    CHECK(took_error("cannot write to the trace file") && lseek(fileno(file), 0, SEEK_END) == 0);
    check_nothing_is_left();
}

/* Mostly tiny calls, some of which are refused or run out of memory, and a few large ones. */
TEST(memory_stays_flat_over_a_million_calls) {
    enum { KINDS = 5, SIDE = 400, CALLS = 1000000 };
    static struct call calls[KINDS];
    for (int i = 0; i < KINDS; i++) {
        start_call(&calls[i], &pipelines[i]);
        FOR_OPERANDS(operand, &calls[i]) {
            operand->dim[0].extent = operand->dim[1].extent = operand->dim[1].stride = SIDE;
            CHECK(is_scalar(operand) || give_memory(operand));
        }
    }
    halide_set_num_threads(1);
    long most[2] = {0}, failures = 0;
    for (int i = 0; i < CALLS; i++) {
        struct call *call = &calls[i % KINDS];
        int longest = i % 2003 ? 1 << random_between(0, 4) : SIDE;
        for (int d = 0; d < 2; d++) {
            int32_t extent = (int32_t)random_between(longest / 2, longest);
            FOR_OPERANDS(operand, call) operand->dim[d].extent = extent;
        }
        set_scalar(&call->operands[1], (double)random_between(2, 40));
        refuse_requests(1, i % 7 == 0);
        failures += run_watched(call) != 0;
        long held = heap_bytes + mapped_bytes, *half = &most[i >= CALLS / 2];
        if (held > *half) *half = held;
    }
    printf("%ld failures, and at most %ld then %ld bytes\n", failures, most[0], most[1]);
    CHECK(failures > 1000 && failures < CALLS / 5);
    CHECK(most[1] < most[0] + (1 << 20) && most[1] < 16 << 20);
    forget_errors();
    check_nothing_is_left();
}
