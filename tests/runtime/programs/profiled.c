/* Uses the profiler as an application does, in C or C++. It leaves one run to report at exit. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "HalideRuntime.h"
#include "work.h"

enum { WIDTH = 16, HEIGHT = 16, CALLERS = 8, CALLS = 10, OVERHEAD = 0, TABLE, OUT, SLOW, FUNCS };

static int call(int limit) {
    uint32_t pixels[HEIGHT * WIDTH];
    halide_dimension_t shape[] = {{0, WIDTH, 1, 0}, {0, HEIGHT, WIDTH, 0}};
    halide_buffer_t out;
    memset((void *)&out, 0, sizeof out);
    out.host = (uint8_t *)pixels;
    out.type.code = halide_type_uint, out.type.bits = 32, out.type.lanes = 1;
    out.dimensions = 2;
    out.dim = shape;
    return work(limit, &out);
}

static int lines;

static void count_lines(void *context, const char *text) {
    assert(strchr(text, '\n') == text + strlen(text) - 1);
    if (context) lines++;
}

static void *caller(void *disturbs) {
    for (int i = 0; i < CALLS; i++) {
        assert(call(HEIGHT) == 0);
        assert(call(HEIGHT / 2) == halide_error_code_requirement_failed);
        halide_profiler_report(NULL);
        if (disturbs) i % 2 ? halide_profiler_reset() : halide_profiler_shutdown();
    }
    return NULL;
}

static void call_from_threads(void *disturbs) {
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) assert(!pthread_create(&threads[i], NULL, caller, disturbs));
    for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], NULL);
}

static void check_counts(const struct halide_profiler_pipeline_stats *stats) {
    const int runs = CALLERS * CALLS;
    assert(stats && stats == halide_profiler_get_state()->pipelines && !stats->next);
    assert(stats->runs == runs && stats->num_funcs == FUNCS);
    assert(!strcmp(stats->funcs[SLOW].name, "slow"));
    assert(stats->funcs[TABLE].num_allocs == runs);
    assert(stats->funcs[TABLE].memory_peak == WIDTH * sizeof(int));
    assert(stats->funcs[SLOW].num_allocs == runs * HEIGHT);
    assert(stats->memory_total == runs * (1 + HEIGHT) * WIDTH * sizeof(int));
    uint64_t sum = 0;
    for (int i = 0; i < FUNCS; i++) sum += stats->funcs[i].time;
    assert(sum <= stats->time && sum + FUNCS >= stats->time);
}

int main(void) {
    halide_set_num_threads(4);
    halide_print_t usual = halide_set_custom_print(count_lines);
    struct halide_profiler_state *state = halide_profiler_get_state();
    halide_profiler_lock(state);
    state->sleep_time = 50;
    halide_profiler_unlock(state);

    call_from_threads(NULL);
    struct halide_profiler_pipeline_stats *stats = halide_profiler_get_pipeline_state("work");
    check_counts(stats);
    while (!stats->funcs[SLOW].time) assert(call(HEIGHT) == 0); /* until it has been sampled */
    halide_profiler_report(&lines);
    assert(lines >= 3 + FUNCS);

    call_from_threads(&lines);
    halide_profiler_reset();
    assert(!halide_profiler_get_pipeline_state("work") && !state->pipelines);
    assert(call(HEIGHT) == 0);
    halide_set_custom_print(usual);

#if !defined(__SANITIZE_THREAD__) && !defined(__arm__) /* TSan and QEMU refuse such a child. */
    int status;
    if (fork() == 0) {
        assert(!state->pipelines && call(HEIGHT) == 0 && state->pipelines->runs == 1);
        halide_set_custom_print(count_lines);
        halide_profiler_shutdown();
        _exit(0);
    }
    assert(wait(&status) > 0 && status == 0);
#endif
    puts("ok");
}
