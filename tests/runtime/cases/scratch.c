#include <sys/resource.h>

#include "harness.h"

enum { KIB = 1024, MIB = 1024 * KIB };

static char *acquire(halogen_frame *frame, int64_t bytes) {
    void *block;
    CHECK(halogen_acquire(frame, bytes, "rows", &block) == 0 && (uintptr_t)block % 128 == 0);
    return block;
}

static atomic_int live_blocks, allocations_until_failure = -1;

/* Exactly as large as asked and barely aligned, so that the sanitizers see any overreach. */
static void *counting_malloc(void *user_context, size_t bytes) {
    if (allocations_until_failure-- == 0) return NULL;
    live_blocks++;
    return malloc(bytes);
}

static void counting_free(void *user_context, void *block) {
    live_blocks--;
    free(block);
}

static void use_counting_allocator(void) {
    CHECK(halide_set_custom_malloc(counting_malloc) == halide_default_malloc);
    CHECK(halide_set_custom_free(counting_free) == halide_default_free);
}

TEST(blocks_are_aligned_with_readable_margins) {
    for (int custom = 0; custom < 2; custom++) {
        for (int64_t bytes = 0; bytes < 8 * MIB; bytes += bytes / 5 + 1) {
            halogen_frame *frame = FRAME;
            volatile char *block = acquire(frame, bytes);
            CHECK(live_blocks == custom);
            (void)block[-256], (void)block[bytes + 255];
            if (bytes) block[0] = block[bytes - 1] = 1;
            halogen_release(frame, (void *)block);
            CHECK(!frame->scratch && live_blocks == 0);
        }
        if (!custom) use_counting_allocator();
    }
}

TEST(live_blocks_never_overlap) {
    struct {
        char *block;
        int64_t bytes;
    } held[12] = {0};
    halogen_frame *frame = FRAME;
    for (int round = 0; round < 5000; round++) {
        int i = (int)random_between(0, 11);
        if (held[i].block) CHECK(held[i].block[0] == i && held[i].block[held[i].bytes - 1] == i);
        halogen_release(frame, held[i].block);
        held[i].bytes = random_between(1, (int64_t)1 << random_between(8, 22));
        held[i].block = acquire(frame, held[i].bytes);
        held[i].block[0] = held[i].block[held[i].bytes - 1] = (char)i;
        for (int j = 0; j < 12; j++) {
            if (j == i || !held[j].block) continue;
            CHECK(held[i].block + held[i].bytes <= held[j].block ||
                  held[j].block + held[j].bytes <= held[i].block);
        }
        if (round % 1000 == 999) halogen_release_scratch();
    }
    halogen_unwind(frame);
    CHECK(!frame->scratch);
}

TEST(impossible_sizes_are_errors) {
    void *block;
    CHECK_FAILS(halogen_acquire(FRAME, INT64_MAX, "rows", &block), -5, "demo: rows needs more");
    CHECK_FAILS(halogen_acquire(FRAME, -1, "rows", &block), -5, "demo: rows needs more");
    if (sizeof(void *) == 8) {
        CHECK_FAILS(halogen_acquire(FRAME, 1LL << 60, "rows", &block), -11, "bytes for rows");
    }
    CHECK(!halide_malloc(NULL, SIZE_MAX));
}

static int task_with_scratch(void *user_context, int index, uint8_t *closure) {
    halogen_frame frame = {.metadata = &demo};
    void *outer, *inner;
    int error = halogen_acquire(&frame, 100, "outer", &outer);
    if (!error) error = halogen_acquire(&frame, 100, "inner", &inner);
    if (error) return halogen_unwind(&frame), error;
    halogen_release(&frame, outer);
    halogen_release(&frame, inner);
    return 0;
}

/* As generated code would: a root stage, a job and a parallel loop. */
static int pipeline_with_scratch(void) {
    halogen_frame frame = {.metadata = &demo};
    int64_t job[HALOGEN_JOB_WORDS];
    void *root;
    int error = halogen_acquire(&frame, 1000, "root", &root);
    if (!error) halogen_spawn(&frame, (void *)job, task_with_scratch, NULL);
    if (!error) error = halogen_parallel_for(&frame, task_with_scratch, 8, NULL);
    if (!error) error = halogen_join(&frame, (void *)job);
    if (error) return halogen_unwind(&frame), error;
    halogen_release(&frame, root);
    return 0;
}

TEST(a_failure_at_each_allocation_leaks_nothing) {
    use_counting_allocator();
    for (int threads = 1; threads <= 4; threads += 3) {
        halide_set_num_threads(threads);
        for (int point = 0; point <= 19; point++) {
            allocations_until_failure = point;
            if (point < 19) CHECK_FAILS(pipeline_with_scratch(), -11, "demo: out of memory");
            if (point == 19) CHECK(pipeline_with_scratch() == 0);
            CHECK(live_blocks == 0);
        }
    }
}

/* Cases that measure the process, which sanitizers and emulators would disturb. */

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static long resident_mib(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages / 256;
}

/* Steps that are positive acquire so many KiB and use them; -N releases the Nth block. */
static void replay(const int *steps) {
    halogen_frame *frame = FRAME;
    char *blocks[20];
    for (int count = 0; *steps; steps++) {
        if (*steps < 0) {
            halogen_release(frame, blocks[-*steps - 1]);
        } else {
            blocks[count++] = memset(acquire(frame, *steps * KIB), 1, (size_t)*steps * KIB);
        }
    }
    halogen_unwind(frame);
}

TEST(native_repeated_calls_fault_in_no_pages_and_hold_little_extra) {
    const int calls[][20] = {
        {16000, 4000, 1000, 250, 60, -5, 250, -4, 1000, -3, 4000, -2, 16000}, /* a pyramid */
        {40000, 1000, -1, 1000, 40000}, /* a small stage between large ones */
        {8000, 8000, 8000, 8000, 8000, -1, -2, -3, -4, -5, 40000}, /* many small, then one large */
        {10000, -1, 20000, -2, 30000, -3, 40000},                  /* rising sizes */
    };
    long base = resident_mib();
    for (int i = 0; i < 4; i++) {
        for (int warm_up = 0; warm_up < 3; warm_up++) replay(calls[i]);
        long faults = page_faults();
        replay(calls[i]);
        CHECK(page_faults() - faults < 3);
        CHECK(resident_mib() - base > 30 && resident_mib() - base < 42 * 1.3);
        halogen_release_scratch();
        CHECK(resident_mib() - base < 4);
    }
    halogen_set_scratch_limit(10 * MIB);
    replay(calls[0]);
    CHECK(resident_mib() - base < 14);
    CHECK(halogen_set_scratch_limit(0) == 10 * MIB);
}

TEST(native_memory_stays_flat_over_a_million_calls) {
    long settled = 0;
    for (int call = 0; call < 1000000; call++) {
        halogen_frame *frame = FRAME;
        for (int stage = 0; stage < 3; stage++) {
            int64_t bytes = random_between(1, (int64_t)1 << random_between(4, 21));
            acquire(frame, bytes)[bytes - 1] = 1;
        }
        halogen_unwind(frame);
        if (call == 100000) settled = resident_mib();
    }
    CHECK(resident_mib() < settled + 8 && resident_mib() < 40);
}
