/* What the runtime's source files use of each other. */
#ifndef HALOGEN_INTERNAL_H
#define HALOGEN_INTERNAL_H

#include <stdatomic.h>
#include <stdlib.h>

#include "halogen_abi.h"
#include "platform.h"

/* Weak, so that a program can replace a hook or link two whole archives that carry the runtime.
 * MinGW's linker rejects repeated weak definitions. */
#ifdef _WIN32
#define EXPORT
#else
#define EXPORT __attribute__((weak, visibility("default")))
#endif

#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
/* On ELF it follows the destructors of static objects, which may still call pipelines. */
#define LAST_DESTRUCTOR __attribute__((destructor(101)))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LOAD_RELAXED(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define STORE_RELAXED(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)

enum {
    KIBIBYTE = 1024,
    MEBIBYTE = 1024 * KIBIBYTE,
    CACHE_LINE = 64,
    BLOCK_ALIGNMENT = 128,
    WORKER_STACK_BYTES = 8 * MEBIBYTE,
};

static inline int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t abs64(int64_t a) { return a < 0 ? -a : a; }

/* `unit` is a power of two. */
static inline uintptr_t round_up(uintptr_t n, uintptr_t unit) { return (n + unit - 1) & -unit; }

/* Spreads addresses over a table of 2^bits places. */
static inline unsigned hash_address(uintptr_t address, int bits) {
    return (unsigned)((uint64_t)address * 0x9e3779b97f4a7c15u >> (64 - bits));
}

static inline int element_bytes(halide_type_t type) { return (type.bits + 7) / 8; }

static inline bool same_type(halide_type_t a, halide_type_t b) {
    return __builtin_memcmp(&a, &b, sizeof a) == 0;
}

/* ---- messages.c */

/* A string that grows. Start it with text_start; each text_send_ function ends it. */
struct text {
    char *characters;
    size_t length, capacity;
    bool is_cut_short;
    char first_characters[512];
};

static void text_start(struct text *text);
static void text_end(struct text *text);
static void text_append(struct text *text, const void *data, size_t bytes);
static void text_add(struct text *text, const char *string);
/* `format` and `values` are as in halogen_abi.h. %t also takes a type_word. */
static void text_format(struct text *text, const char *format, const int64_t *values);
static void text_send_to_print(struct text *text, void *user_context);
static bool text_send_to_file(struct text *text, int descriptor);

/* An error whose message is built in parts. `frame->metadata` may be null outside a pipeline. */
static void error_start(struct text *text, const halogen_frame *frame);
static int error_send(struct text *text, const halogen_frame *frame, int code);

#define WORDS(...) ((const int64_t[]){__VA_ARGS__})
#define OUTSIDE_PIPELINE(context) (&(halogen_frame){.user_context = (context)})

static inline int64_t string_word(const char *string) { return (int64_t)(uintptr_t)string; }

static inline int64_t type_word(halide_type_t type) {
    return type.code | type.bits << 8 | (int64_t)type.lanes << 16;
}

static inline halide_type_t type_from_word(int64_t word) {
    return (halide_type_t){(uint8_t)word, (uint8_t)(word >> 8), (uint16_t)(word >> 16)};
}

/* ---- float_text.c */

/* Adds the double that has these bits, as printf's %e or %f would. */
static void text_add_float(struct text *text, int64_t bits, bool scientific);

/* ---- buffer_checks.c */

/* The bytes from a buffer's lowest element to the end of its highest. Empty if it has none. */
struct byte_range {
    uintptr_t begin, end;
};
/* For a buffer that halogen_check_buffers has accepted. */
static inline struct byte_range host_bytes(const halide_buffer_t *buffer);
static bool is_empty(const halide_buffer_t *buffer);
/* "input" or "output", for a message. */
static int64_t role_word(const halide_filter_argument_t *argument);

/* ---- device.c */

/* Names the function that frees the device memory being kept. This is exported because a program
 * may get device.c from a CPU library and the device's pool from another. */
typedef int (*device_pool_trim)(void *user_context);
void halogen_set_device_pool(device_pool_trim trim);

/* ---- lifetime.c */

/* The runtime's mutexes, in the order in which one thread may take several. */
enum lock {
    LOCK_SHUTDOWN,
    LOCK_POOL,
    LOCK_MEMOIZATION,
    LOCK_TRACE,
    LOCK_PROFILER,
    LOCK_LARGE_BLOCKS,
    LOCK_COUNT
};
static void lock(enum lock which);
static void unlock(enum lock which);
static void wait_unlocked(os_condition *condition, enum lock which);
static void watch_forks(void);
static inline void release_everything(void);
/* An index of 0 or more is a worker of the pool, and any other is the profiler's sampler. */
static void thread_main(int index);

/* ---- allocator.c and large_blocks.c */

enum { SMALL_BLOCK_LIMIT = 512 * KIBIBYTE };

/* Every block of the default allocator has its capacity BLOCK_ALIGNMENT bytes before it. */
static void *large_block_acquire(size_t bytes);
static void large_block_release(void *block, size_t limit);
static void large_blocks_trim(void);

/* ---- thread_pool.c */

/* How long an idle thread looks for work before it sleeps. */
enum { SPIN_NANOSECONDS = 200 * 1000 };

struct loop;

/* The tasks first <= index < end. */
struct tasks {
    void *user_context;
    halide_task_t task;
    uint8_t *closure;
    int64_t first, end;
};

/* Runs tasks on this thread until one fails. */
static inline int run_tasks(const struct tasks *tasks, int64_t first, int64_t end);
/* Lets workers that are awake take tasks, `chunk` at a time. `helpers` is how many the loop could
 * keep busy. Null if the pool has no room. */
static struct loop *pool_offer(const struct tasks *tasks, int helpers, int64_t chunk, int64_t now);
/* Whether pool_wake would bring more threads to the loop. */
static bool pool_could_wake(const struct loop *loop);
static void pool_wake(const struct loop *loop);
/* Runs one chunk here, from `*cursor` on (start it at 0). Returns its size, or 0 if none is left.
 */
static int64_t pool_run_chunk(struct loop *loop, unsigned *cursor);
/* Keeps the first failure, after which no chunk starts. */
static void pool_fail(struct loop *loop, int error);
/* Runs what is left, waits for other threads' tasks, and returns 0 or the first failure. */
static int pool_finish(struct loop *loop);
static int pool_thread_count(void);
static bool pool_is_idle(void);
static void pool_forget_threads(void);
static void worker_main(int index);

/* ---- profiler.c */

static void sampler_main(int generation);
static void profiler_forget_parent(void);
static void profiler_at_exit(void);

/* ---- update_locks.c */

static void update_locks_reset(void);

#endif
