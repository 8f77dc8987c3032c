/* platform.h for Linux, Android and macOS. */
#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "internal.h"

#ifdef __ANDROID__
/* Bionic's names, which the headers that this is compiled with do not have. */
int *__errno(void);
#undef errno
#define errno (*__errno())
__attribute__((weak)) int __android_log_write(int priority, const char *tag, const char *text);
#endif

static void os_lock(os_mutex *mutex) { pthread_mutex_lock(mutex); }
static void os_unlock(os_mutex *mutex) { pthread_mutex_unlock(mutex); }
static void os_wake_one(os_condition *condition) { pthread_cond_signal(condition); }
static void os_wake_all(os_condition *condition) { pthread_cond_broadcast(condition); }

static void os_wait(os_condition *condition, os_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

static void *run_worker(void *index) {
    thread_main((int)(intptr_t)index);
    return NULL;
}

static bool os_start_worker(os_thread *thread, int index) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    int error = pthread_create(thread, &attributes, run_worker, (void *)(intptr_t)index);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

static void os_join(os_thread thread) { pthread_join(thread, NULL); }
static void os_yield(void) { sched_yield(); }
static uintptr_t os_thread_id(void) { return (uintptr_t)pthread_self(); }

static void os_sleep(int64_t microseconds) {
    nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}

static int os_cpu_count(void) {
#ifdef __APPLE__
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
#else
    unsigned long mask[8192 / (8 * sizeof(long))] = {0};
    if (sched_getaffinity(0, sizeof mask, (cpu_set_t *)mask) != 0) return 1;
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(mask); i++) count += __builtin_popcountl(mask[i]);
    return count;
#endif
}

static void os_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
#ifdef __GLIBC__
    /* glibc's pthread_atfork is a static wrapper for this, which a JIT cannot look up. The handle
     * lets dlclose forget the functions. */
    extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
    extern void *__dso_handle;
    __register_atfork(before, in_parent, in_child, &__dso_handle);
#else
    pthread_atfork(before, in_parent, in_child);
#endif
}

static void *os_map(size_t bytes) {
    /* Only aligned runs become huge pages, so map extra and trim it. */
    const size_t huge = 2 * MEBIBYTE;
    size_t extra = bytes >= huge ? huge : 0;
    char *start =
        mmap(NULL, bytes + extra, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!extra) return start;
    size_t before = -(uintptr_t)start & (huge - 1);
    if (before) munmap(start, before);
    munmap(start + before + bytes, extra - before);
#ifdef MADV_HUGEPAGE
    madvise(start + before, bytes, MADV_HUGEPAGE);
#endif
    return start + before;
}

static void os_unmap(void *pages, size_t bytes) { munmap(pages, bytes); }

static int os_open_to_append(const char *path) {
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

static bool os_write(int descriptor, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(descriptor, (const char *)data + done, bytes - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

static void os_close(int descriptor) { close(descriptor); }

static void os_log(const char *text) {
#ifdef __ANDROID__
    if (__android_log_write) __android_log_write(4 /* info */, "halogen", text);
#endif
    os_write(STDERR_FILENO, text, strlen(text));
}

static inline int64_t os_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Runs at exit and at dlclose. */
LAST_DESTRUCTOR static void on_unload(void) { release_everything(); }

#endif
