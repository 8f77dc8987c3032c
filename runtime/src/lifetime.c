/* The runtime's mutexes, and what becomes of its state at a fork, at exit and at dlclose. */
#include "internal.h"

static os_mutex mutexes[LOCK_COUNT] = {OS_MUTEX_INIT, OS_MUTEX_INIT, OS_MUTEX_INIT, OS_MUTEX_INIT,
                                       OS_MUTEX_INIT, OS_MUTEX_INIT};

/* A fork waits for every mutex, so that the child never sees a change half made. */
static void lock_all(void) {
    for (int i = 0; i < LOCK_COUNT; i++) os_lock(&mutexes[i]);
}

static void unlock_all(void) {
    for (int i = LOCK_COUNT; i-- > 0;) os_unlock(&mutexes[i]);
}

static void continue_in_child(void) {
    pool_forget_threads();
    update_locks_reset();
    profiler_forget_parent();
    unlock_all();
}

/* Called on first use and not from a constructor, which the JIT would not run. */
static void watch_forks(void) {
    static atomic_bool is_watching;
    if (!LOAD_RELAXED(is_watching) && !atomic_exchange(&is_watching, true)) {
        os_watch_forks(lock_all, unlock_all, continue_in_child);
    }
}

static void lock(enum lock which) {
    watch_forks();
    os_lock(&mutexes[which]);
}

static void unlock(enum lock which) { os_unlock(&mutexes[which]); }

static void wait_unlocked(os_condition *condition, enum lock which) {
    os_wait(condition, &mutexes[which]);
}

static void thread_main(int index) { index >= 0 ? worker_main(index) : sampler_main(~index); }

static inline void release_everything(void) {
    profiler_at_exit();
    /* A busy pool means exit() beside or inside a running pipeline, whose tasks may never end. */
    if (!pool_is_idle()) return;
    halide_shutdown_thread_pool();
    halide_shutdown_trace();
    halide_memoization_cache_cleanup();
    halogen_release_scratch();
}
