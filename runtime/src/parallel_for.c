/* Parallel loops: decides whether sharing one, and waking threads for it, is worth the time.
 *
 * The decision rests on what the same task function cost before, and is revised while the loop
 * runs. A loop that has never run counts as long. */
#include "internal.h"

/* In nanoseconds of work. */
enum {
    WORTH_SHARING = 1300, /* with threads that are awake */
    VISIT_TIME = 100,     /* added to that for each thread, since they all look at the loop */
    WORTH_WAKING = 50000,
    CHUNK_TIME = 2000,
    UNKNOWN_COST = WORTH_WAKING,
    COST_TABLE_BITS = 10,
};

/* Nanoseconds per task, or 0. Functions that share a place get the higher of their costs. */
static _Atomic uint32_t task_costs[1 << COST_TABLE_BITS];

/* Loops that follow each other closely would keep a thread awake, so they count as one. */
static struct { _Alignas(CACHE_LINE) _Atomic int64_t began, last_active; } streak;

/* Rises at once and falls slowly, since running a long loop alone is the costlier mistake. Small
 * changes are not written, which keeps the line shared. */
static void record_cost(_Atomic uint32_t *entry, int64_t time, int64_t task_count) {
    int64_t known = LOAD_RELAXED(*entry), cost = 1 + max64(time, 0) / task_count;
    if (cost > known + known / 4) {
        STORE_RELAXED(*entry, (uint32_t)min64(cost, INT32_MAX));
    } else if (cost < known - known / 4) {
        STORE_RELAXED(*entry, (uint32_t)max64(cost, known / 2));
    }
}

/* Runs tasks from tasks->first on until they have taken `limit` nanoseconds. Updates *cost. */
static int run_while_short(struct tasks *tasks, int64_t limit, int64_t *cost,
                           _Atomic uint32_t *entry) {
    int64_t first = tasks->first, start = rough_clock(), time;
    int error;
    do {
        /* Steps grow, so that the clock is read only a few times. */
        int64_t end = min64(tasks->end, first + 8 * (tasks->first - first) + 1);
        error = run_tasks(tasks, tasks->first, end);
        tasks->first = end;
        time = rough_clock() - start;
    } while (!error && tasks->first < tasks->end && time < limit);
    record_cost(entry, time, tasks->first - first);
    *cost = LOAD_RELAXED(*entry);
    return error;
}

static int run_shared(const struct tasks *tasks, int threads, int64_t cost,
                      _Atomic uint32_t *entry) {
    int64_t size = tasks->end - tasks->first, start = rough_clock();
    int helpers = (int)min64(threads, size) - 1;
    /* The second bound limits the imbalance when the cost is a bad guess. */
    int64_t chunk = max64(1, min64(CHUNK_TIME / cost, size / (8 * threads)));
    struct loop *loop = helpers > 0 ? pool_offer(tasks, helpers, chunk, start) : NULL;
    if (!loop) return run_tasks(tasks, tasks->first, tasks->end);

    if (start - LOAD_RELAXED(streak.last_active) > SPIN_NANOSECONDS) {
        STORE_RELAXED(streak.began, start);
    }
    int64_t done = 0;
    unsigned cursor = 0;
    bool may_wake = pool_could_wake(loop);
    start = rough_clock(); /* counting the offer would make a shared loop look worth sharing */
    for (int64_t count = 1; count; done += count) {
        int64_t left = (size - done) * cost;
        if (may_wake && rough_clock() - LOAD_RELAXED(streak.began) + left >= WORTH_WAKING) {
            int64_t before = rough_clock();
            pool_wake(loop);
            start += rough_clock() - before;
            may_wake = false;
        }
        count = pool_run_chunk(loop, &cursor);
    }
    int64_t end = rough_clock();
    if (done) record_cost(entry, end - start, done);
    STORE_RELAXED(streak.last_active, end);
    return pool_finish(loop);
}

EXPORT int halide_default_do_par_for(void *user_context, halide_task_t task, int min, int extent,
                                     uint8_t *closure) {
    struct tasks tasks = {user_context, task, closure, min, (int64_t)min + extent};
    int threads = extent > 1 ? pool_thread_count() : 1;
    if (threads == 1) return run_tasks(&tasks, tasks.first, tasks.end);

    _Atomic uint32_t *entry = &task_costs[hash_address((uintptr_t)task, COST_TABLE_BITS)];
    int64_t cost = LOAD_RELAXED(*entry);
    if (!cost) cost = UNKNOWN_COST;
    int64_t worth_sharing = WORTH_SHARING + VISIT_TIME * threads;
    if (cost * extent < worth_sharing) {
        int error = run_while_short(&tasks, worth_sharing, &cost, entry);
        if (error || tasks.first == tasks.end) return error;
    }
    return run_shared(&tasks, threads, cost, entry);
}

EXPORT int halogen_parallel_for(halogen_frame *frame, halide_task_t task, int64_t extent,
                                void *closure) {
    if (UNLIKELY(extent > INT32_MAX)) {
        return halogen_fail(frame, halide_error_code_buffer_extents_too_large,
                            "a parallel loop has %d iterations, and the limit is %d. Split it and "
                            "make the outer loop parallel.",
                            WORDS(extent, INT32_MAX));
    }
    return extent > 0 ? halide_do_par_for(frame->user_context, task, 0, (int)extent, closure) : 0;
}
