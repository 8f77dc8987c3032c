/* Worker threads, and the loops that they share with the threads that offer them.
 *
 * A loop is cut into one range for each thread. A thread takes chunks of its own range, which is
 * the same from call to call and so still in its cache, and then of the others. The offering thread
 * works too and waits only for tasks that have started, so no loop needs a worker: nesting, many
 * callers, shutdown and fork cannot leave one stuck. Mutexes are for sleeping and waking only. */
#include "internal.h"

enum { MAX_THREADS = 256, MAX_LOOPS = 32, MAX_RANGES = 64, SPINS_PER_CLOCK_READ = 16 };

struct range {
    _Alignas(CACHE_LINE) _Atomic int64_t next;
    int64_t end;
};

/* Other threads may look at a loop after it is over, so loops live in static slots. A visitor
 * counts itself in and then checks that the loop is open; the owner closes it and then waits for
 * visitors. */
struct loop {
    _Alignas(CACHE_LINE) atomic_int visitors;
    atomic_bool owner_sleeps;
    _Atomic int64_t offered_at;
    _Alignas(CACHE_LINE) struct tasks tasks;
    int64_t chunk;
    unsigned range_count;
    int helpers;
    atomic_int error;
    struct range ranges[MAX_RANGES];
};

static struct loop loops[MAX_LOOPS];

static struct {
    _Alignas(CACHE_LINE) _Atomic uint32_t open;  /* a bit for each loop that may have tasks left */
    _Alignas(CACHE_LINE) _Atomic uint32_t taken; /* a bit for each slot in use */
    /* These change only under LOCK_POOL. Worker i works while i < thread_count. */
    _Alignas(CACHE_LINE) atomic_int thread_count; /* 0 until it is first needed */
    atomic_int started, sleeping_workers, sleeping_owners;
    atomic_bool is_stopping;
    os_thread workers[MAX_THREADS];
} pool;

static struct pool_conditions {
    os_condition work_offered, owner_needed, count_changed;
} conditions = {OS_CONDITION_INIT, OS_CONDITION_INIT, OS_CONDITION_INIT};

static inline uint32_t loop_bit(const struct loop *loop) { return 1u << (loop - loops); }

/* ---- Running tasks */

static inline int run_tasks(const struct tasks *tasks, int64_t first, int64_t end) {
    for (int64_t index = first; index < end; index++) {
        int error = halide_do_task(tasks->user_context, tasks->task, (int)index, tasks->closure);
        if (UNLIKELY(error)) return error;
    }
    return 0;
}

static void pool_fail(struct loop *loop, int error) {
    int none = 0;
    atomic_compare_exchange_strong(&loop->error, &none, error);
}

/* `*cursor` counts the ranges, from `home` on, that are known to be used up. */
static int64_t run_chunk(struct loop *loop, unsigned home, unsigned *cursor) {
    for (; *cursor < loop->range_count && !LOAD_RELAXED(loop->error); ++*cursor) {
        struct range *range = &loop->ranges[(home + *cursor) % loop->range_count];
        if (*cursor > 0 && LOAD_RELAXED(range->next) >= range->end) continue;
        int64_t first = atomic_fetch_add_explicit(&range->next, loop->chunk, memory_order_relaxed);
        int64_t end = min64(first + loop->chunk, range->end);
        if (first >= end) continue;
        int error = run_tasks(&loop->tasks, first, end);
        if (error) pool_fail(loop, error);
        return end - first;
    }
    return 0;
}

static int64_t pool_run_chunk(struct loop *loop, unsigned *cursor) {
    return run_chunk(loop, 0, cursor);
}

static void close_loop(struct loop *loop) {
    if (pool.open & loop_bit(loop)) pool.open &= ~loop_bit(loop);
}

/* Works on another thread's loop. A thread that owns `awaited` leaves once that is over. */
static void visit(struct loop *loop, unsigned home, const struct loop *awaited) {
    /* The owner has just written these, so fetch them together. */
    __builtin_prefetch(&loop->tasks);
    __builtin_prefetch(&loop->ranges[home % MAX_RANGES], 1);
    loop->visitors++;
    if (pool.open & loop_bit(loop)) {
        note_acquire(&loop->tasks);
        unsigned cursor = 0;
        while (!awaited || LOAD_RELAXED(awaited->visitors)) {
            if (run_chunk(loop, home, &cursor)) continue;
            close_loop(loop);
            break;
        }
        note_release(loop);
    }
    if (--loop->visitors == 0 && loop->owner_sleeps) {
        lock(LOCK_POOL);
        os_wake_all(&conditions.owner_needed);
        unlock(LOCK_POOL);
    }
}

/* The oldest open loop offered after `time`, if any. Old loops are the outer ones, whose tasks are
 * the cheapest to share. */
static struct loop *find_open_loop(int64_t time) {
    uint32_t open = pool.open;
    if (open && !(open & (open - 1)) && time == INT64_MIN) return &loops[__builtin_ctz(open)];
    struct loop *oldest = NULL;
    for (int64_t oldest_time = INT64_MAX; open; open &= open - 1) {
        struct loop *loop = &loops[__builtin_ctz(open)];
        int64_t offered_at = LOAD_RELAXED(loop->offered_at);
        if (offered_at > time && offered_at < oldest_time) oldest = loop, oldest_time = offered_at;
    }
    return oldest;
}

/* Paces a thread that has nothing to do. Zero it whenever there was something. */
struct spinner {
    unsigned spins;
    int64_t since;
};

/* Pauses, and says whether to keep looking instead of sleeping. */
static bool spin(struct spinner *spinner) {
    spin_pause();
    if (++spinner->spins % SPINS_PER_CLOCK_READ) return true;
    if (spinner->spins == SPINS_PER_CLOCK_READ) spinner->since = rough_clock();
    return (uint64_t)(rough_clock() - spinner->since) < SPIN_NANOSECONDS;
}

/* ---- Workers */

static bool is_needed(int index) { return index < LOAD_RELAXED(pool.thread_count); }

static void sleep_until_needed(int index) {
    lock(LOCK_POOL);
    while (!pool.is_stopping && !is_needed(index)) {
        wait_unlocked(&conditions.count_changed, LOCK_POOL);
    }
    pool.sleeping_workers++;
    if (!pool.is_stopping && !pool.open) wait_unlocked(&conditions.work_offered, LOCK_POOL);
    pool.sleeping_workers--;
    unlock(LOCK_POOL);
}

static void worker_main(int index) {
    struct spinner spinner = {0};
    while (!LOAD_RELAXED(pool.is_stopping)) {
        struct loop *loop = find_open_loop(INT64_MIN);
        if (loop && is_needed(index)) {
            visit(loop, (unsigned)index, NULL);
        } else if (is_needed(index) && spin(&spinner)) {
            /* The thread that would offer more work may be waiting for this very CPU. */
            if (spinner.spins % 1024 == 0) os_yield();
            continue;
        } else {
            sleep_until_needed(index);
        }
        spinner.spins = 0;
    }
}

/* ---- The owner's side */

static struct loop *pool_offer(const struct tasks *tasks, int helpers, int64_t chunk, int64_t now) {
    uint32_t taken = LOAD_RELAXED(pool.taken);
    do {
        if (taken == UINT32_MAX) return NULL;
    } while (!atomic_compare_exchange_weak(&pool.taken, &taken, taken | (taken + 1)));
    struct loop *loop = &loops[__builtin_ctz(~taken)];

    int64_t size = tasks->end - tasks->first, ranges = min64(min64(helpers + 1, size), MAX_RANGES);
    loop->tasks = *tasks;
    loop->chunk = chunk;
    loop->helpers = helpers;
    loop->range_count = (unsigned)ranges;
    STORE_RELAXED(loop->error, 0);
    STORE_RELAXED(loop->offered_at, now);
    for (int64_t i = 0, first = tasks->first; i < ranges; first = loop->ranges[i++].end) {
        STORE_RELAXED(loop->ranges[i].next, first);
        loop->ranges[i].end = first + size / ranges + (i < size % ranges);
    }
    note_release(&loop->tasks);
    pool.open |= loop_bit(loop);
    return loop;
}

/* How many more workers the loop could use. Those awake may be busy, unless it is the only loop. */
static int workers_lacking(const struct loop *loop) {
    int wanted = pool_thread_count() - 1;
    int awake = (int)min64(LOAD_RELAXED(pool.started), wanted) - pool.sleeping_workers;
    if (LOAD_RELAXED(pool.taken) == loop_bit(loop)) return loop->helpers - awake;
    return (int)min64(loop->helpers, wanted - awake);
}

static bool pool_could_wake(const struct loop *loop) {
    return workers_lacking(loop) > 0 || pool.sleeping_owners > 0;
}

static void pool_wake(const struct loop *loop) {
    lock(LOCK_POOL);
    int lacking = workers_lacking(loop), sleeping = pool.sleeping_workers;
    for (int more = lacking - sleeping; more > 0 && !pool.is_stopping; more--) {
        int index = pool.started + 1;
        if (!is_needed(index) || !os_start_worker(&pool.workers[index], index)) break;
        pool.started = index;
    }
    unlock(LOCK_POOL);
    if (lacking >= sleeping) {
        os_wake_all(&conditions.work_offered);
    } else {
        while (lacking-- > 0) os_wake_one(&conditions.work_offered);
    }
    if (pool.sleeping_owners) os_wake_all(&conditions.owner_needed);
}

/* Meanwhile helps with newer loops, which include all that the awaited tasks offer. Older ones
 * enclose this thread's own work, and helping them would deepen its stack without end. */
static void wait_for_visitors(struct loop *loop) {
    int64_t offered_at = LOAD_RELAXED(loop->offered_at);
    struct spinner spinner = {0};
    while (loop->visitors) {
        struct loop *newer = find_open_loop(offered_at);
        if (newer) {
            visit(newer, 1, loop);
        } else if (spin(&spinner)) {
            continue;
        } else {
            lock(LOCK_POOL);
            pool.sleeping_owners++;
            loop->owner_sleeps = true;
            if (loop->visitors && !find_open_loop(offered_at)) {
                wait_unlocked(&conditions.owner_needed, LOCK_POOL);
            }
            loop->owner_sleeps = false;
            pool.sleeping_owners--;
            unlock(LOCK_POOL);
        }
        spinner.spins = 0;
    }
}

static int pool_finish(struct loop *loop) {
    if (pool.open & loop_bit(loop)) {
        for (unsigned cursor = 0; pool_run_chunk(loop, &cursor);) continue;
        close_loop(loop);
    }
    wait_for_visitors(loop);
    note_acquire(loop);
    int error = LOAD_RELAXED(loop->error);
    pool.taken &= ~loop_bit(loop);
    return error;
}

/* ---- The number of threads */

static int usable_thread_count(long requested) {
    const char *setting = requested ? NULL : getenv("HL_NUM_THREADS");
    if (setting) requested = strtol(setting, NULL, 10);
    if (requested <= 0) requested = os_cpu_count();
    return (int)max64(1, min64(requested, MAX_THREADS));
}

static int pool_thread_count(void) {
    int count = LOAD_RELAXED(pool.thread_count);
    if (count) return count;
    lock(LOCK_POOL);
    if (!pool.thread_count) pool.thread_count = usable_thread_count(0);
    count = pool.thread_count;
    unlock(LOCK_POOL);
    return count;
}

EXPORT int halide_get_num_threads(void) { return pool_thread_count(); }

/* Call with LOCK_POOL. */
static void rouse_workers(void) {
    os_wake_all(&conditions.work_offered);
    os_wake_all(&conditions.count_changed);
}

EXPORT int halide_set_num_threads(int count) {
    int previous = pool_thread_count();
    if (count < 0) {
        halogen_fail(OUTSIDE_PIPELINE(NULL), halide_error_code_generic_error,
                     "halide_set_num_threads: the count must be 0 or more, not %d.", WORDS(count));
        return previous;
    }
    lock(LOCK_POOL);
    pool.thread_count = usable_thread_count(count);
    if (pool.thread_count != previous) rouse_workers();
    unlock(LOCK_POOL);
    return previous;
}

EXPORT void halide_shutdown_thread_pool(void) {
    lock(LOCK_SHUTDOWN);
    lock(LOCK_POOL);
    pool.is_stopping = true;
    rouse_workers();
    unlock(LOCK_POOL);
    for (int index = 1; index <= pool.started; index++) os_join(pool.workers[index]);
    lock(LOCK_POOL);
    pool.started = 0;
    pool.is_stopping = false;
    unlock(LOCK_POOL);
    unlock(LOCK_SHUTDOWN);
}

static bool pool_is_idle(void) { return !pool.taken; }

/* In the child of a fork, where no other thread exists. */
static void pool_forget_threads(void) {
    conditions = (struct pool_conditions){OS_CONDITION_INIT, OS_CONDITION_INIT, OS_CONDITION_INIT};
    for (int i = 0; i < MAX_LOOPS; i++) {
        if (loops[i].visitors) loops[i].visitors = 0;
        if (loops[i].owner_sleeps) loops[i].owner_sleeps = false;
    }
    pool.open = pool.taken = 0;
    pool.started = pool.sleeping_workers = pool.sleeping_owners = 0;
}
