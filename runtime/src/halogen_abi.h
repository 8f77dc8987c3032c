/* What generated code calls. Applications use HalideRuntime.h instead.
 *
 * A function that returns int gives 0, or a negative halide_error_code_t that it has already
 * reported through halide_error, in one message that names the pipeline. */
#ifndef HALOGEN_ABI_H
#define HALOGEN_ABI_H

#include "HalideRuntime.h"

/* One activation of a pipeline or of one of its tasks. It lives on the generated function's stack,
 * which fills in the first two fields and zeroes the others. */
typedef struct halogen_frame {
    void *user_context;
    const halide_filter_metadata_t *metadata;
    struct halogen_scratch *scratch; /* blocks not yet released */
    struct halogen_job *jobs;        /* jobs not yet joined */
} halogen_frame;

/* Joins the frame's jobs and then releases its scratch. Generated code calls this when it fails. */
void halogen_unwind(halogen_frame *frame);

/* ---- Entry checks. `arguments` is the argv of the call. */

/* Checks every buffer: null, type, dimensions, negative extents, coordinates or addresses that
 * overflow, element alignment, and data that is only on a device. Sets *is_query to 1 if any buffer
 * asks for a bounds query, and to 0 otherwise. A buffer with no elements may have a null host: if
 * an output is empty and the others have memory, that is a call and not a query. */
int halogen_check_buffers(halogen_frame *frame, void **arguments, int64_t *is_query);

/* Checks that a buffer argument covers `region`, a first and a last coordinate for each dimension.
 * `hint` ends the message. */
int halogen_check_region(halogen_frame *frame, void **arguments, int64_t argument,
                         const int64_t *region, const char *hint);

/* Checks that no output shares an element with another buffer, or with itself through its strides.
 * `sharing` has a character for each argument, which says what an input may share with outputs:
 * 'n' nothing, 's' only the same address for the same coordinates, 'a' anything. */
int halogen_check_overlap(halogen_frame *frame, void **arguments, const char *sharing);

/* If the buffer argument asks for a bounds query, writes its type and `shape`, which holds a min,
 * an extent and a stride for each dimension. */
int halogen_answer_query(halogen_frame *frame, void **arguments, int64_t argument,
                         const int64_t *shape);

/* Fills in a descriptor for an extern stage. `memory` has room for 7 + 2 * dimensions words: the
 * halide_buffer_t, and its dimensions from word 7 on. `type` is the bits of a halide_type_t. */
void halogen_describe_buffer(int64_t *memory, void *host, int64_t type, int64_t dimensions,
                             const int64_t *shape);

/* ---- Messages. A format takes one word of `values` for each of %d (signed), %u (unsigned),
 * %f (a float32, widened to a double), %e (a double), %b (a bool), %s and %p. %% is a percent sign. */

int halogen_fail(halogen_frame *frame, int64_t code, const char *format, const int64_t *values);
void halogen_print(halogen_frame *frame, const char *format, const int64_t *values);

/* ---- Scratch memory, kept between calls. Blocks are aligned to 128 bytes, and the 256 bytes on each
 * side may be read. `name` is the Func's, for the message. */

int halogen_acquire(halogen_frame *frame, int64_t bytes, const char *name, void **block);
void halogen_release(halogen_frame *frame, void *block);

/* ---- Threads. Tasks are halide_task_t. */

/* Runs task for 0 <= index < extent, through halide_do_par_for, and returns the first failure. */
int halogen_parallel_for(halogen_frame *frame, halide_task_t task, int64_t extent, void *closure);

/* Offers task(index 0) to other threads and returns at once. `job` is HALOGEN_JOB_WORDS words of the
 * caller's stack. Joining runs the task here if no thread has taken it, and returns its result. */
#define HALOGEN_JOB_WORDS 16
void halogen_spawn(halogen_frame *frame, struct halogen_job *job, halide_task_t task, void *closure);
int halogen_join(halogen_frame *frame, struct halogen_job *job);

/* A short critical section for the atomic update of a tuple, chosen by the address updated. */
void halogen_lock(const void *address);
void halogen_unlock(const void *address);

/* ---- The cache of memoized Funcs. An entry is named by the text `identity` and the words of `key`. */

/* Copies the entry into `data` and sets *found to 1, or sets it to 0. */
void halogen_memo_find(halogen_frame *frame, const char *identity, const int64_t *key,
                       int64_t key_words, void *data, int64_t bytes, int64_t *found);
/* `eviction_key` is null, or points at the key that halide_memoization_cache_evict takes. */
void halogen_memo_keep(halogen_frame *frame, const char *identity, const int64_t *key,
                       int64_t key_words, const void *data, int64_t bytes,
                       const int64_t *eviction_key);
/* A hash of a buffer's bounds and elements, for a key. */
void halogen_memo_digest(const halide_buffer_t *buffer, int64_t *digest);

/* ---- Tracing */

/* Sends one scalar event to halide_trace, and stores the id that it returns in *id unless that is
 * null. `value` is the value's bits, and `tag` is null except for a tag event, whose
 * coordinates are added to the end of its text. */
void halogen_trace(halogen_frame *frame, const char *func, int64_t event, int64_t parent,
                   int64_t type, int64_t value, int64_t value_index, const int64_t *coordinates,
                   int64_t dimensions, const char *tag, int64_t *id);

/* Func.debug_to_file: writes the buffer in the format that the path's extension names. */
int halogen_write_debug_file(halogen_frame *frame, const char *path, const halide_buffer_t *buffer);

/* ---- The profiler. Each call of a pipeline has a profile, in which each Func has a row. */

struct halogen_profile;
struct halogen_profile_row {
    int64_t name, remark; /* strings; the remark is empty unless the Func has no time of its own */
    int64_t root;         /* the row whose time on the clock it has a share of */
    int64_t stack_bytes;
};

/* `rows` must last until the end. A profile that is unwound instead is not counted. */
int halogen_profile_begin(halogen_frame *frame, const struct halogen_profile_row *rows,
                          int64_t row_count, struct halogen_profile **profile);
void halogen_profile_end(halogen_frame *frame, struct halogen_profile *profile);
/* From now on, the clock runs for this row. It starts with row 0. */
void halogen_profile_root(struct halogen_profile *profile, int64_t row);
/* Gives a task an int32, in which it keeps its present row, -1 while it waits, and at last -2. */
void halogen_profile_claim(struct halogen_profile *profile, int64_t row, void **slot);
/* `bytes` is negative for memory that is freed. */
void halogen_profile_heap(struct halogen_profile *profile, int64_t row, int64_t bytes);
/* For the JIT, which reports after each call. */
void halogen_profile_report_and_reset(void);

/* ---- Processor features */

/* `features` is a mask of halide_target_feature_t in `count` words. Asks
 * halide_can_use_target_features, and on a refusal names the missing features. */
int halogen_require_features(void *user_context, const halide_filter_metadata_t *metadata,
                             int count, const uint64_t *features);

#endif
