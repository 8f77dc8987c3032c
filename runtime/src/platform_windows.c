/* platform.h for Windows. */
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>

#include "internal.h"

static void os_lock(os_mutex *mutex) { AcquireSRWLockExclusive(mutex); }
static void os_unlock(os_mutex *mutex) { ReleaseSRWLockExclusive(mutex); }
static void os_wake_one(os_condition *condition) { WakeConditionVariable(condition); }
static void os_wake_all(os_condition *condition) { WakeAllConditionVariable(condition); }

static void os_wait(os_condition *condition, os_mutex *mutex) {
    SleepConditionVariableSRW(condition, mutex, INFINITE, 0);
}

static DWORD WINAPI run_worker(void *index) {
    thread_main((int)(intptr_t)index);
    return 0;
}

static bool os_start_worker(os_thread *thread, int index) {
    /* A DLL cannot join threads while it unloads, so one that has started any stays loaded. */
    HMODULE self;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const char *)run_worker, &self);
    *thread = CreateThread(NULL, WORKER_STACK_BYTES, run_worker, (void *)(intptr_t)index,
                           STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return *thread != NULL;
}

static void os_join(os_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

static void os_yield(void) { SwitchToThread(); }
static void os_sleep(int64_t microseconds) { Sleep((DWORD)((microseconds + 999) / 1000)); }
static uintptr_t os_thread_id(void) { return GetCurrentThreadId(); }

static int os_cpu_count(void) {
    DWORD_PTR process, system;
    if (GetProcessAffinityMask(GetCurrentProcess(), &process, &system) && process != system) {
        return __builtin_popcountll(process);
    }
    return (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

static void os_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child; /* there is no fork */
}

static void *os_map(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

static void os_unmap(void *pages, size_t bytes) {
    (void)bytes;
    VirtualFree(pages, 0, MEM_RELEASE);
}

static int os_open_to_append(const char *path) {
    return _open(path, _O_WRONLY | _O_CREAT | _O_APPEND | _O_BINARY, _S_IREAD | _S_IWRITE);
}

static bool os_write(int descriptor, const void *data, size_t bytes) {
    return _write(descriptor, data, (unsigned)bytes) == (int)bytes;
}

static void os_close(int descriptor) { _close(descriptor); }
static void os_log(const char *text) { os_write(2, text, strlen(text)); }

static inline int64_t os_nanoseconds(void) {
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (int64_t)((double)count.QuadPart * 1e9 / (double)frequency.QuadPart);
}

/* Generated code calls this before it makes a large frame, whose size is in rax, because MSVC and
 * MinGW name their own probes differently. It touches each page in turn and keeps every register.
 */
EXPORT __attribute__((naked)) void halogen_probe_stack(void) {
    __asm__(
        "push %rcx\n"
        "push %rax\n"
        "lea 24(%rsp), %rcx\n"
        "1: cmp $4096, %rax\n"
        "jb 2f\n"
        "sub $4096, %rcx\n"
        "sub $4096, %rax\n"
        "test %al, (%rcx)\n"
        "jmp 1b\n"
        "2: sub %rax, %rcx\n"
        "test %al, (%rcx)\n"
        "pop %rax\n"
        "pop %rcx\n"
        "ret\n");
}

#endif
