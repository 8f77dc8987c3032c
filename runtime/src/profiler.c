/* The target feature `profile`: the time and the memory of each Func.
 *
 * The clock is read around each Func at the root. Inside those, each task only keeps the number of
 * its present Func in a slot, and a thread that samples the slots says how to divide that time. */
#include "internal.h"

enum {
    SLOT_FREE = -2, /* and -1 while its task waits for others */
    FEWEST_SLOTS = 32,
    WHOLE_SAMPLE = 720720, /* divides evenly among up to 16 threads */
    DEFAULT_SLEEP_MICROSECONDS = 250,
    /* A sampler that stopped between calls would never land in a short one. */
    IDLE_SAMPLES = 4000,
    PROFILE_COLUMN = 10,
};

struct profile_slot {
    _Alignas(CACHE_LINE) _Atomic int32_t row;
};

struct heap_use {
    _Atomic int64_t current, peak, total, count;
};

struct run_row {
    struct heap_use heap;
    int64_t root_time;        /* written by the calling thread */
    uint64_t weight, threads; /* written by the sampler; `threads` is weighted too */
};

/* One call of a pipeline. It is scratch memory, so a call that fails lets go of it. */
struct halogen_profile {
    struct halogen_profile *next, **link;
    const struct halogen_profile_row *described;
    int row_count, slot_count, root, samples;
    int64_t root_began, threads;
    struct heap_use heap;
    struct run_row *rows;
    struct profile_slot spare; /* for tasks that find no slot, which are not sampled */
    struct profile_slot slots[];
};

struct kept_row {
    char *name, *remark;
    int root;
    uint64_t root_time, root_weight;
};

/* Every call of one pipeline since the last reset. It outlives the pipeline's code. */
struct kept_pipeline {
    halide_profiler_pipeline_stats stats;
    struct kept_pipeline *next;
    struct kept_row rows[];
};

/* All under LOCK_PROFILER. */
static struct {
    struct kept_pipeline *pipelines;
    struct halogen_profile *runs;
    os_thread sampler;
    bool has_sampler, is_sampler_waiting;
    int generation; /* a sampler ends when this changes */
} profiler;
static halide_profiler_state profiler_state = {.sleep_time = DEFAULT_SLEEP_MICROSECONDS};
static os_condition profiler_has_work = OS_CONDITION_INIT;

/* ---- Sampling */

static void take_sample(struct halogen_profile *run) {
    int32_t seen[2 * 256 + FEWEST_SLOTS];
    int busy = 0;
    for (int i = 0; i < run->slot_count && busy < (int)COUNT_OF(seen); i++) {
        if ((seen[busy] = LOAD_RELAXED(run->slots[i].row)) >= 0) busy++;
    }
    for (int i = 0; i < busy; i++) {
        run->rows[seen[i]].weight += WHOLE_SAMPLE / busy;
        run->rows[seen[i]].threads += WHOLE_SAMPLE / busy * busy;
    }
    run->samples += busy > 0;
    run->threads += busy;
}

static void sampler_main(int generation) {
    lock(LOCK_PROFILER);
    for (int idle = 0; profiler.generation == generation;) {
        for (struct halogen_profile *run = profiler.runs; run; run = run->next) take_sample(run);
        idle = profiler.runs ? 0 : idle + 1;
        if (idle > IDLE_SAMPLES) {
            profiler.is_sampler_waiting = true;
            wait_unlocked(&profiler_has_work, LOCK_PROFILER);
            idle = 0;
        }
        int microseconds = profiler_state.sleep_time;
        unlock(LOCK_PROFILER);
        os_sleep(max64(microseconds, 1));
        lock(LOCK_PROFILER);
    }
    unlock(LOCK_PROFILER);
}

static void wake_sampler(void) {
    if (profiler.is_sampler_waiting) os_wake_all(&profiler_has_work);
    profiler.is_sampler_waiting = false;
}

static void stop_sampler(void) {
    lock(LOCK_PROFILER);
    bool had_sampler = profiler.has_sampler;
    os_thread sampler = profiler.sampler;
    profiler.has_sampler = false;
    profiler.generation += had_sampler;
    wake_sampler();
    unlock(LOCK_PROFILER);
    if (had_sampler) os_join(sampler);
}

/* ---- What is kept between calls */

static void free_pipeline(struct kept_pipeline *kept) {
    for (int i = 0; i < kept->stats.num_funcs; i++) {
        free(kept->rows[i].name);
        free(kept->rows[i].remark);
    }
    free(kept->stats.funcs);
    free((char *)kept->stats.name);
    free(kept);
}

static void forget_pipelines(void) {
    for (struct kept_pipeline *kept; (kept = profiler.pipelines); free_pipeline(kept)) {
        profiler.pipelines = kept->next;
    }
    profiler_state.pipelines = NULL;
}

/* The child of a fork has no sampler, and reports only its own calls. */
static void profiler_forget_parent(void) {
    profiler.has_sampler = profiler.is_sampler_waiting = false;
    profiler_has_work = (os_condition)OS_CONDITION_INIT;
    forget_pipelines();
}

static const char *word_string(int64_t word) { return (const char *)(uintptr_t)word; }

static char *copy_string(const char *string) {
    size_t bytes = strlen(string) + 1;
    char *copy = malloc(bytes);
    return copy ? memcpy(copy, string, bytes) : NULL;
}

static struct kept_pipeline *new_pipeline(const char *name, const struct halogen_profile *run) {
    size_t count = (size_t)run->row_count;
    struct kept_pipeline *kept = calloc(1, sizeof *kept + count * sizeof *kept->rows);
    if (!kept) return NULL;
    kept->stats.num_funcs = run->row_count;
    kept->stats.name = copy_string(name);
    kept->stats.funcs = calloc(count, sizeof *kept->stats.funcs);
    bool is_whole = kept->stats.name && kept->stats.funcs;
    for (size_t i = 0; i < count && is_whole; i++) {
        struct kept_row *row = &kept->rows[i];
        kept->stats.funcs[i].name = row->name = copy_string(word_string(run->described[i].name));
        kept->stats.funcs[i].stack_peak = (uint64_t)run->described[i].stack_bytes;
        row->remark = copy_string(word_string(run->described[i].remark));
        row->root = (int)run->described[i].root;
        is_whole = row->name && row->remark;
    }
    if (is_whole) return kept;
    free_pipeline(kept);
    return NULL;
}

/* Two pipelines may have one name, in the JIT or in two shared libraries. */
static bool is_same_pipeline(const struct kept_pipeline *kept, const char *name,
                             const struct halogen_profile *run) {
    bool is_same = kept->stats.num_funcs == run->row_count && !strcmp(kept->stats.name, name);
    for (int i = 0; i < run->row_count && is_same; i++) {
        const struct halogen_profile_row *row = &run->described[i];
        is_same = kept->rows[i].root == row->root &&
                  kept->stats.funcs[i].stack_peak == (uint64_t)row->stack_bytes &&
                  !strcmp(kept->rows[i].name, word_string(row->name)) &&
                  !strcmp(kept->rows[i].remark, word_string(row->remark));
    }
    return is_same;
}

static struct kept_pipeline *pipeline_for(const char *name, const struct halogen_profile *run) {
    struct kept_pipeline *last = NULL;
    for (struct kept_pipeline *kept = profiler.pipelines; kept; last = kept, kept = kept->next) {
        if (is_same_pipeline(kept, name, run)) return kept;
    }
    struct kept_pipeline *kept = new_pipeline(name, run);
    if (kept && last) {
        last->next = kept;
        last->stats.next = &kept->stats;
    } else if (kept) {
        profiler.pipelines = kept;
        profiler_state.pipelines = &kept->stats;
    }
    return kept;
}

static int add_count(int count, int64_t more) { return (int)min64(count + more, INT32_MAX); }

#define ADD_HEAP_USE(stats, heap)                                                        \
    ((stats)->memory_peak = (uint64_t)max64((int64_t)(stats)->memory_peak, (heap).peak), \
     (stats)->memory_total += (uint64_t)(heap).total,                                    \
     (stats)->num_allocs = add_count((stats)->num_allocs, (heap).count))

static void add_run(struct kept_pipeline *kept, struct halogen_profile *run) {
    halide_profiler_pipeline_stats *stats = &kept->stats;
    stats->runs = add_count(stats->runs, 1);
    stats->samples = add_count(stats->samples, run->samples);
    stats->active_threads_numerator += (uint64_t)run->threads;
    stats->active_threads_denominator += (uint64_t)run->samples;
    ADD_HEAP_USE(stats, run->heap);
    for (int i = 0; i < run->row_count; i++) {
        stats->time += (uint64_t)run->rows[i].root_time;
        kept->rows[i].root_time += (uint64_t)run->rows[i].root_time;
        kept->rows[kept->rows[i].root].root_weight += run->rows[i].weight;
        stats->funcs[i].active_threads_numerator += run->rows[i].threads;
        stats->funcs[i].active_threads_denominator += run->rows[i].weight;
        ADD_HEAP_USE(&stats->funcs[i], run->rows[i].heap);
    }
    for (int i = 0; i < run->row_count; i++) {
        const struct kept_row *root = &kept->rows[kept->rows[i].root];
        double weight = (double)stats->funcs[i].active_threads_denominator;
        bool is_root = kept->rows[i].root == i;
        double share = root->root_weight ? weight / (double)root->root_weight : is_root;
        stats->funcs[i].time = (uint64_t)(share * (double)root->root_time);
    }
}

/* ---- The report */

/* Adds numerator / denominator with so many decimals, padded on the left to `width`. */
static void text_add_ratio(struct text *text, double numerator, double denominator, int decimals,
                           int width) {
    char digits[32];
    int first = (int)sizeof digits;
    for (int i = 0; i < decimals; i++) numerator *= 10;
    uint64_t value = denominator > 0 ? (uint64_t)(numerator / denominator + 0.5) : 0;
    for (int place = 0; value || place <= decimals; place++, value /= 10) {
        if (place == decimals) digits[--first] = '.';
        digits[--first] = (char)('0' + value % 10);
    }
    while ((int)sizeof digits - first < width) digits[--first] = ' ';
    text_append(text, digits + first, sizeof digits - (size_t)first);
}

static void report_time(struct text *text, const halide_profiler_pipeline_stats *stats,
                        const halide_profiler_func_stats *func) {
    text_add_ratio(text, (double)func->time, 1e6 * stats->runs, 3, PROFILE_COLUMN);
    text_add(text, "ms (");
    text_add_ratio(text, 100 * (double)func->time, (double)stats->time, 1, 4);
    text_add(text, "%)");
    if (func->active_threads_denominator &&
        stats->active_threads_numerator > stats->active_threads_denominator) {
        text_add(text, "  threads: ");
        text_add_ratio(text, (double)func->active_threads_numerator,
                       (double)func->active_threads_denominator, 2, 0);
    }
}

static void report_func(struct text *text, const struct kept_pipeline *kept, int i, size_t width) {
    const halide_profiler_func_stats *func = &kept->stats.funcs[i];
    const char *remark = halogen_profiler_remark(&kept->stats, i);
    text_format(text, "    %s: ", WORDS(string_word(func->name)));
    for (size_t column = strlen(func->name); column < width; column++) text_add(text, " ");
    if (*remark) {
        text_format(text, "     %s", WORDS(string_word(remark)));
    } else {
        report_time(text, &kept->stats, func);
    }
    if (func->num_allocs) {
        int64_t mean = (int64_t)(func->memory_total / (uint64_t)func->num_allocs);
        text_format(text, "  peak: %u  num: %d  avg: %u",
                    WORDS((int64_t)func->memory_peak, func->num_allocs, mean));
    }
    if (func->stack_peak) text_format(text, "  stack: %u", WORDS((int64_t)func->stack_peak));
    text_add(text, "\n");
}

static void report_pipeline(struct text *text, const struct kept_pipeline *kept) {
    const halide_profiler_pipeline_stats *stats = &kept->stats;
    text_format(text, "%s\n total time: ", WORDS(string_word(stats->name)));
    text_add_ratio(text, (double)stats->time, 1e6, 6, 0);
    text_format(text, " ms  samples: %d  runs: %d  time per run: ",
                WORDS(stats->samples, stats->runs));
    text_add_ratio(text, (double)stats->time, 1e6 * stats->runs, 6, 0);
    text_add(text, " ms\n");
    if (stats->active_threads_numerator > stats->active_threads_denominator) {
        text_add(text, " average threads used: ");
        text_add_ratio(text, (double)stats->active_threads_numerator,
                       (double)stats->active_threads_denominator, 2, 0);
        text_add(text, "\n");
    }
    text_format(text, " heap allocations: %d  peak heap usage: %u bytes\n",
                WORDS(stats->num_allocs, (int64_t)stats->memory_peak));
    size_t width = 0;
    for (int i = 0; i < stats->num_funcs; i++) {
        width = (size_t)max64((int64_t)width, (int64_t)strlen(stats->funcs[i].name));
    }
    for (int i = 0; i < stats->num_funcs; i++) report_func(text, kept, i, width);
}

/* Prints a line at a time, and with the lock let go, since a print hook may do anything. */
static void report(void *user_context, bool resets) {
    struct text whole, line;
    text_start(&whole);
    lock(LOCK_PROFILER);
    for (struct kept_pipeline *kept = profiler.pipelines; kept; kept = kept->next) {
        report_pipeline(&whole, kept);
    }
    if (resets) forget_pipelines();
    unlock(LOCK_PROFILER);
    for (const char *start = whole.characters, *end; (end = strchr(start, '\n')); start = end + 1) {
        text_start(&line);
        text_append(&line, start, (size_t)(end + 1 - start));
        text_send_to_print(&line, user_context);
    }
    text_end(&whole);
}

static atomic_bool has_profiled;

static void profiler_at_exit(void) {
    if (!has_profiled) return;
#ifndef _WIN32 /* where other threads may have been killed already */
    stop_sampler();
#endif
    report(NULL, true);
}

/* ---- What applications call */

EXPORT halide_profiler_state *halide_profiler_get_state(void) { return &profiler_state; }

EXPORT halide_profiler_pipeline_stats *halide_profiler_get_pipeline_state(const char *name) {
    lock(LOCK_PROFILER);
    struct kept_pipeline *kept = profiler.pipelines;
    while (kept && strcmp(kept->stats.name, name)) kept = kept->next;
    unlock(LOCK_PROFILER);
    return kept ? &kept->stats : NULL;
}

EXPORT const char *halogen_profiler_remark(const halide_profiler_pipeline_stats *stats, int func) {
    const struct kept_row *rows = ((const struct kept_pipeline *)stats)->rows;
    bool is_unsampled = rows[func].root != func && !stats->funcs[func].active_threads_denominator;
    return is_unsampled && !*rows[func].remark ? "too brief to sample" : rows[func].remark;
}

EXPORT void halide_profiler_lock(halide_profiler_state *state) {
    (void)state;
    lock(LOCK_PROFILER);
}

EXPORT void halide_profiler_unlock(halide_profiler_state *state) {
    (void)state;
    unlock(LOCK_PROFILER);
}

EXPORT void halide_profiler_report(void *user_context) { report(user_context, false); }

EXPORT void halide_profiler_reset(void) {
    lock(LOCK_PROFILER);
    forget_pipelines();
    unlock(LOCK_PROFILER);
}

EXPORT void halide_profiler_shutdown(void) {
    if (!has_profiled) return;
    stop_sampler();
    report(NULL, true);
}

/* ---- What generated code and the JIT call */

EXPORT void halogen_profile_report_and_reset(void) { report(NULL, true); }

static void leave_run(void *block) {
    struct halogen_profile *run = block;
    lock(LOCK_PROFILER);
    *run->link = run->next;
    if (run->next) run->next->link = run->link;
    unlock(LOCK_PROFILER);
}

static void enter_run(struct halogen_profile *run) {
    if (!has_profiled && !atomic_exchange(&has_profiled, true)) {
#ifdef _WIN32 /* where the runtime has no destructor */
        atexit(profiler_at_exit);
#endif
    }
    lock(LOCK_PROFILER);
    run->link = &profiler.runs;
    if ((run->next = profiler.runs)) run->next->link = &run->next;
    profiler.runs = run;
    if (!profiler.has_sampler) {
        profiler.has_sampler = os_start_worker(&profiler.sampler, ~profiler.generation);
    }
    wake_sampler();
    unlock(LOCK_PROFILER);
}

EXPORT int halogen_profile_begin(halogen_frame *frame, const struct halogen_profile_row *rows,
                                 int64_t row_count, struct halogen_profile **result) {
    int slot_count = FEWEST_SLOTS + 2 * pool_thread_count();
    size_t head = sizeof **result + (size_t)slot_count * sizeof(struct profile_slot);
    size_t bytes = head + (size_t)row_count * sizeof(struct run_row);
    void *block;
    int error = halogen_acquire(frame, (int64_t)bytes, "the profiler", &block);
    if (error) return error;
    struct halogen_profile *run = *result = memset(block, 0, bytes);
    run->described = rows;
    run->row_count = (int)row_count;
    run->slot_count = slot_count;
    run->rows = (struct run_row *)((char *)block + head);
    for (int i = 0; i < slot_count; i++) STORE_RELAXED(run->slots[i].row, SLOT_FREE);
    enter_run(run);
    frame->scratch->finish = leave_run;
    run->root_began = os_nanoseconds();
    return 0;
}

EXPORT void halogen_profile_root(struct halogen_profile *run, int64_t row) {
    int64_t now = os_nanoseconds();
    run->rows[run->root].root_time += now - run->root_began;
    run->root = (int)row;
    run->root_began = now;
}

EXPORT void halogen_profile_claim(struct halogen_profile *run, int64_t row, void **slot) {
    unsigned first = hash_address(os_thread_id(), 16), count = (unsigned)run->slot_count;
    *slot = &run->spare.row;
    for (unsigned i = first; i < first + count; i++) {
        int32_t expected = SLOT_FREE;
        if (atomic_compare_exchange_strong(&run->slots[i % count].row, &expected, (int32_t)row)) {
            *slot = &run->slots[i % count].row;
            return;
        }
    }
}

static void change_heap_use(struct heap_use *heap, int64_t bytes) {
    int64_t now = atomic_fetch_add(&heap->current, bytes) + bytes;
    if (bytes <= 0) return;
    heap->total += bytes;
    heap->count++;
    for (int64_t peak = heap->peak; peak < now;) {
        if (atomic_compare_exchange_weak(&heap->peak, &peak, now)) break;
    }
}

EXPORT void halogen_profile_heap(struct halogen_profile *run, int64_t row, int64_t bytes) {
    change_heap_use(&run->heap, bytes);
    change_heap_use(&run->rows[row].heap, bytes);
}

EXPORT void halogen_profile_end(halogen_frame *frame, struct halogen_profile *run) {
    halogen_profile_root(run, 0);
    lock(LOCK_PROFILER);
    /* With no memory for its record the call goes uncounted, since its outputs are right. */
    struct kept_pipeline *kept = pipeline_for(frame->metadata->name, run);
    if (kept) add_run(kept, run);
    unlock(LOCK_PROFILER);
    halogen_release(frame, run);
}
