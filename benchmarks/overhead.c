/* Times what a runtime adds to a call, and prints a label and nanoseconds for each case.
 * With HALOGEN defined it also times the entry checks and scratch memory. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "halogen_abi.h"

enum {
    SAMPLES = 101,
    CALLS = 100,
    WARM_UP_NANOSECONDS = 20 * 1000 * 1000,
    PAUSE_MICROSECONDS = 1000
};

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median time of a call, made either back to back or after the threads have gone to sleep. */
static double median_time(void (*call)(void), bool after_pause) {
    for (double start = nanoseconds(); nanoseconds() - start < WARM_UP_NANOSECONDS;) call();
    int calls = after_pause ? 1 : CALLS;
    double times[SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++) {
        if (after_pause) usleep(PAUSE_MICROSECONDS);
        double start = nanoseconds();
        for (int i = 0; i < calls; i++) call();
        times[sample] = (nanoseconds() - start) / calls;
    }
    qsort(times, SAMPLES, sizeof *times, compare);
    return times[SAMPLES / 2];
}

static int task_count;
static long steps_per_task;

/* Each step waits for the one before it, and touches no memory. */
__attribute__((noinline)) static int task(void *user_context, int index, uint8_t *closure) {
    (void)user_context, (void)closure;
    for (long step = steps_per_task; step > 0; step--) {
        index = (int)((unsigned)index * (unsigned)index);
        __asm__ volatile("" : "+r"(index));
    }
    return 0;
}

static void plain_loop(void) {
    for (int index = 0; index < task_count; index++) task(NULL, index, NULL);
}

static void parallel_loop(void) { halide_do_par_for(NULL, task, 0, task_count, NULL); }

static void time_loops(void) {
    const int shapes[][2] = {{64, 0}, {4, 250}, {4, 750}, {16, 500}, {64, 2500}};
    task_count = 1, steps_per_task = 10000;
    double step_time = median_time(plain_loop, false) / (double)steps_per_task;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        task_count = shapes[i][0], steps_per_task = (long)(shapes[i][1] / step_time);
        double plain = median_time(plain_loop, false), busy = median_time(parallel_loop, false);
        printf("%d tasks of %d ns\t%f\t%f\t%f\n", task_count, shapes[i][1], plain, busy,
               median_time(parallel_loop, true));
    }
}

#ifdef HALOGEN
static const halide_filter_argument_t described[] = {
    {.name = "in", halide_argument_kind_input_buffer, 2, {halide_type_uint, 8, 1}},
    {.name = "out", halide_argument_kind_output_buffer, 2, {halide_type_uint, 8, 1}},
};
static halogen_frame frame = {.metadata = &(halide_filter_metadata_t){1, 2, described, "", ""}};
static uint8_t pixels[2][128 * 128];
static halide_dimension_t shape[] = {{0, 128, 1, 0}, {0, 128, 128, 0}};
static void *arguments[] = {
    &(halide_buffer_t){.host = pixels[0], .type = {halide_type_uint, 8, 1}, 2, shape},
    &(halide_buffer_t){.host = pixels[1], .type = {halide_type_uint, 8, 1}, 2, shape},
};

static void check_arguments(void) {
    int64_t is_query;
    if (halogen_check_buffers(&frame, arguments, &is_query)) abort();
    if (halogen_check_region(&frame, arguments, 0, (int64_t[]){0, 127, 0, 127}, "")) abort();
    if (halogen_check_overlap(&frame, arguments, "nn")) abort();
}

static void use_scratch(void) {
    void *block;
    if (halogen_acquire(&frame, 64 * 1024, "", &block)) abort();
    halogen_release(&frame, block);
}
#endif

int main(void) {
    time_loops();
#ifdef HALOGEN
    printf("Checking two images\t%f\n", median_time(check_arguments, false));
    printf("Taking and returning a scratch block\t%f\n", median_time(use_scratch, false));
#endif
}
