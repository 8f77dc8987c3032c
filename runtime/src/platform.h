/* What the runtime needs from an operating system.
 *
 * Nothing in the runtime is thread-local, because the JIT's linker cannot load such data. */
#ifndef HALOGEN_PLATFORM_H
#define HALOGEN_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
typedef SRWLOCK os_mutex;
typedef CONDITION_VARIABLE os_condition;
typedef HANDLE os_thread;
#define OS_MUTEX_INIT SRWLOCK_INIT
#define OS_CONDITION_INIT CONDITION_VARIABLE_INIT
#else
#include <pthread.h>
typedef pthread_mutex_t os_mutex;
typedef pthread_cond_t os_condition;
typedef pthread_t os_thread;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define OS_CONDITION_INIT PTHREAD_COND_INITIALIZER
#endif

static void os_lock(os_mutex *mutex);
static void os_unlock(os_mutex *mutex);
static void os_wait(os_condition *condition, os_mutex *mutex);
static void os_wake_one(os_condition *condition);
static void os_wake_all(os_condition *condition);

/* Starts a thread that runs thread_main(index). */
static bool os_start_worker(os_thread *thread, int index);
static void os_join(os_thread thread);
static void os_yield(void);
static void os_sleep(int64_t microseconds);
static uintptr_t os_thread_id(void); /* never 0 */
static int os_cpu_count(void);       /* those that this process may use */

/* Has the three functions called around each later fork. */
static void os_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* Fresh pages, huge ones where the system offers them, or null. */
static void *os_map(size_t bytes);
static void os_unmap(void *pages, size_t bytes);

/* Returns a descriptor, or -1. */
static int os_open_to_append(const char *path);
static bool os_write(int descriptor, const void *data, size_t bytes);
static void os_close(int descriptor);
static void os_log(const char *text);

static inline int64_t os_nanoseconds(void);

/* About the nanoseconds since some moment, as cheaply as possible. It steers heuristics only. */
static inline int64_t rough_clock(void) {
#ifdef __x86_64__
    return (int64_t)(__builtin_ia32_rdtsc() / 8 * 3); /* the counter runs near 2.7 GHz */
#else
    return os_nanoseconds();
#endif
}

/* The runtime is shipped compiled, so an application's ThreadSanitizer cannot see its atomics.
 * These tell it that what a thread did before one call precedes what another does after the other.
 */
#if defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
__attribute__((weak)) void __tsan_release(void *object);
__attribute__((weak)) void __tsan_acquire(void *object);

static inline void note_release(void *object) {
    if (__builtin_expect(!!__tsan_release, 0)) __tsan_release(object);
}

static inline void note_acquire(void *object) {
    if (__builtin_expect(!!__tsan_acquire, 0)) __tsan_acquire(object);
}
#else
static inline void note_release(void *object) { (void)object; }
static inline void note_acquire(void *object) { (void)object; }
#endif

static inline void spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); /* most cores treat `yield` as nothing */
#else
    __asm__ volatile("yield");
#endif
}

#endif
