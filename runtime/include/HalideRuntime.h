/* The C interface of compiled pipelines and of their runtime, for C99 and C++11 or later.
 *
 * Names and layouts are those of Halide 21, and so is the include guard: a program may include
 * this header, Halide's, or both. */
#ifndef HALIDE_HALIDERUNTIME_H
#define HALIDE_HALIDERUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__cplusplus) && (__cplusplus >= 201703L || defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#define HALOGEN_HAS_CPP17
#include <array>
#include <string_view>
#endif

/* The release of Halide whose interface this is. */
#define HALIDE_VERSION_MAJOR 21
#define HALIDE_VERSION_MINOR 0
#define HALIDE_VERSION_PATCH 0

#ifdef _MSC_VER
#define HALIDE_ALWAYS_INLINE __forceinline
#define HALIDE_NEVER_INLINE __declspec(noinline)
#else
#define HALIDE_ALWAYS_INLINE inline __attribute__((always_inline))
#define HALIDE_NEVER_INLINE __attribute__((noinline))
#endif

/* A program may define any of these first. HALIDE_FUNCTION_ATTRS precedes each pipeline. */
#ifndef HALIDE_FUNCTION_ATTRS
#define HALIDE_FUNCTION_ATTRS
#endif
#ifndef HALIDE_MUST_USE_RESULT
#if defined(HALOGEN_HAS_CPP17)
#define HALIDE_MUST_USE_RESULT [[nodiscard]]
#elif defined(__GNUC__)
#define HALIDE_MUST_USE_RESULT __attribute__((warn_unused_result))
#else
#define HALIDE_MUST_USE_RESULT
#endif
#endif
#ifndef HALIDE_EXPORT_SYMBOL
#ifdef _MSC_VER
#define HALIDE_EXPORT_SYMBOL __declspec(dllexport)
#else
#define HALIDE_EXPORT_SYMBOL __attribute__((visibility("default")))
#endif
#endif
#ifndef HALIDE_ATTRIBUTE_ALIGN
#ifdef _MSC_VER
#define HALIDE_ATTRIBUTE_ALIGN(n) __declspec(align(n))
#else
#define HALIDE_ATTRIBUTE_ALIGN(n) __attribute__((aligned(n)))
#endif
#endif

#if defined(__FLT16_MAX__) && \
    (defined(__clang__) ? __clang_major__ >= 15 : defined(__x86_64__) || __GNUC__ >= 13)
#define HALIDE_CPP_COMPILER_HAS_FLOAT16
#endif

#ifdef __cplusplus
template <typename T>
struct halide_handle_traits;

extern "C" {
#endif

/* ---- Types and buffers */

typedef enum halide_type_code_t
#ifdef __cplusplus
    : uint8_t
#endif
{ halide_type_int = 0,
  halide_type_uint = 1,
  halide_type_float = 2,
  halide_type_handle = 3,
  halide_type_bfloat = 4 } halide_type_code_t;

/* An element type. A bool is an unsigned integer of one bit, stored in a byte. */
typedef struct halide_type_t {
#ifdef __cplusplus
    halide_type_code_t code;
#else
    uint8_t code;
#endif
    uint8_t bits;
    uint16_t lanes;

#ifdef __cplusplus
    constexpr halide_type_t() : code(halide_type_int), bits(0), lanes(0) {}
    constexpr halide_type_t(halide_type_code_t kind, uint8_t width, uint16_t count = 1)
        : code(kind), bits(width), lanes(count) {}

    constexpr int bytes() const { return (bits + 7) / 8; }
    constexpr halide_type_t with_lanes(uint16_t count) const { return {code, bits, count}; }
    constexpr halide_type_t element_of() const { return with_lanes(1); }
    constexpr uint32_t as_u32() const {
        return uint32_t(lanes) << 16 | uint32_t(bits) << 8 | uint32_t(code);
    }
    constexpr bool operator==(const halide_type_t &t) const { return as_u32() == t.as_u32(); }
    constexpr bool operator!=(const halide_type_t &t) const { return as_u32() != t.as_u32(); }
    constexpr bool operator<(const halide_type_t &t) const { return as_u32() < t.as_u32(); }
#endif
} halide_type_t;

/* The coordinates min to min + extent - 1. The stride counts elements, and may be 0 or negative. */
typedef struct halide_dimension_t {
    int32_t min, extent, stride;
    uint32_t flags;

#ifdef __cplusplus
    constexpr halide_dimension_t() : min(0), extent(0), stride(0), flags(0) {}
    constexpr halide_dimension_t(int32_t first, int32_t count, int32_t step, uint32_t bits = 0)
        : min(first), extent(count), stride(step), flags(bits) {}

    constexpr bool operator==(const halide_dimension_t &d) const {
        return min == d.min && extent == d.extent && stride == d.stride && flags == d.flags;
    }
    constexpr bool operator!=(const halide_dimension_t &d) const { return !(*this == d); }
#endif
} halide_dimension_t;

/* Which copy of a buffer is newer than the other. */
typedef enum halide_buffer_flags
#ifdef __cplusplus
    : uint64_t
#endif
{ halide_buffer_flag_host_dirty = 1,
  halide_buffer_flag_device_dirty = 2 } halide_buffer_flags;

struct halide_buffer_t;
struct halide_device_interface_impl_t;

/* The operations of one kind of device. They keep a buffer's flags and device fields up to date. */
typedef struct halide_device_interface_t {
    int (*device_malloc)(void *user_context, struct halide_buffer_t *buffer,
                         const struct halide_device_interface_t *device);
    int (*device_free)(void *user_context, struct halide_buffer_t *buffer);
    int (*device_sync)(void *user_context, struct halide_buffer_t *buffer);
    void (*device_release)(void *user_context, const struct halide_device_interface_t *device);
    int (*copy_to_host)(void *user_context, struct halide_buffer_t *buffer);
    int (*copy_to_device)(void *user_context, struct halide_buffer_t *buffer,
                          const struct halide_device_interface_t *device);
    int (*device_and_host_malloc)(void *user_context, struct halide_buffer_t *buffer,
                                  const struct halide_device_interface_t *device);
    int (*device_and_host_free)(void *user_context, struct halide_buffer_t *buffer);
    int (*buffer_copy)(void *user_context, struct halide_buffer_t *from,
                       const struct halide_device_interface_t *device, struct halide_buffer_t *to);
    int (*device_crop)(void *user_context, const struct halide_buffer_t *whole,
                       struct halide_buffer_t *part);
    int (*device_slice)(void *user_context, const struct halide_buffer_t *whole, int dimension,
                        int position, struct halide_buffer_t *part);
    int (*device_release_crop)(void *user_context, struct halide_buffer_t *part);
    int (*wrap_native)(void *user_context, struct halide_buffer_t *buffer, uint64_t handle,
                       const struct halide_device_interface_t *device);
    int (*detach_native)(void *user_context, struct halide_buffer_t *buffer);
    int (*compute_capability)(void *user_context, int *major, int *minor);
    const struct halide_device_interface_impl_t *impl;
} halide_device_interface_t;

/* A view of an array. `host` is the address of the element at every dimension's min.
 *
 * A buffer with neither host nor device memory asks for a bounds query: the pipeline writes into it
 * the shape that it needs, and computes nothing. */
typedef struct halide_buffer_t {
    uint64_t device;
    const halide_device_interface_t *device_interface;
    uint8_t *host;
    uint64_t flags;
    halide_type_t type;
    int32_t dimensions;
    halide_dimension_t *dim;
    void *padding;

#ifdef __cplusplus
    bool get_flag(halide_buffer_flags flag) const { return (flags & flag) != 0; }
    void set_flag(halide_buffer_flags flag, bool on) { flags = on ? flags | flag : flags & ~flag; }
    bool host_dirty() const { return get_flag(halide_buffer_flag_host_dirty); }
    bool device_dirty() const { return get_flag(halide_buffer_flag_device_dirty); }
    void set_host_dirty(bool on = true) { set_flag(halide_buffer_flag_host_dirty, on); }
    void set_device_dirty(bool on = true) { set_flag(halide_buffer_flag_device_dirty, on); }
    bool is_bounds_query() const { return !host && !device; }

    size_t number_of_elements() const {
        size_t count = 1;
        for (int d = 0; d < dimensions; d++) count *= size_t(dim[d].extent);
        return count;
    }

    /* The lowest element, and one past the highest, counted from `host`. */
    ptrdiff_t begin_offset() const { return reach(true); }
    ptrdiff_t end_offset() const { return number_of_elements() ? reach(false) + 1 : 0; }
    uint8_t *begin() const { return host + begin_offset() * type.bytes(); }
    uint8_t *end() const { return host + end_offset() * type.bytes(); }
    size_t size_in_bytes() const { return size_t((end_offset() - begin_offset()) * type.bytes()); }

    uint8_t *address_of(const int *position) const {
        ptrdiff_t offset = 0;
        for (int d = 0; d < dimensions; d++) {
            offset += (ptrdiff_t(position[d]) - dim[d].min) * dim[d].stride;
        }
        return host + offset * type.bytes();
    }

    int device_sync(void *user_context = nullptr) {
        const bool can_sync = device_interface && device_interface->device_sync;
        return can_sync ? device_interface->device_sync(user_context, this) : 0;
    }

private:
    ptrdiff_t reach(bool downwards) const {
        ptrdiff_t offset = 0;
        for (int d = 0; d < dimensions; d++) {
            if (dim[d].extent == 0) return 0;
            if ((dim[d].stride < 0) == downwards) {
                offset += ptrdiff_t(dim[d].extent - 1) * dim[d].stride;
            }
        }
        return offset;
    }
#endif
} halide_buffer_t;

/* ---- What NAME_metadata() says about a pipeline */

typedef struct halide_scalar_value_t {
    union {
        bool b;
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
        void *handle;
    } u;
#ifdef __cplusplus
    halide_scalar_value_t() { u.u64 = 0; }
#endif
} halide_scalar_value_t;

enum halide_argument_kind_t {
    halide_argument_kind_input_scalar = 0,
    halide_argument_kind_input_buffer = 1,
    halide_argument_kind_output_buffer = 2
};

typedef struct halide_filter_argument_t {
    const char *name;
    int32_t kind; /* a halide_argument_kind_t */
    int32_t dimensions;
    halide_type_t type;
    /* Null where the pipeline gives none. */
    const halide_scalar_value_t *scalar_def, *scalar_min, *scalar_max, *scalar_estimate;
    /* Null, or a min and an extent for each dimension, any of which may be null. */
    const int64_t *const *buffer_estimates;
} halide_filter_argument_t;

typedef struct halide_filter_metadata_t {
#ifdef __cplusplus
    static const int32_t VERSION = 1;
#endif
    int32_t version;
    int32_t num_arguments;
    const halide_filter_argument_t *arguments;
    const char *target;
    const char *name;
} halide_filter_metadata_t;

/* Defined by the program, and called at start-up by each NAME.registration.cpp that it links.
 * `keys_and_values` is null, or alternates keys and values and ends with null. */
void halide_register_argv_and_metadata(int (*argv_call)(void **),
                                       const halide_filter_metadata_t *metadata,
                                       const char *const *keys_and_values);

/* ---- What a pipeline returns */

enum halide_error_code_t {
    halide_error_code_success = 0,
    halide_error_code_generic_error = -1,
    halide_error_code_explicit_bounds_too_small = -2,
    halide_error_code_bad_type = -3,
    halide_error_code_access_out_of_bounds = -4,
    halide_error_code_buffer_allocation_too_large = -5,
    halide_error_code_buffer_extents_too_large = -6,
    halide_error_code_constraints_make_required_region_smaller = -7,
    halide_error_code_constraint_violated = -8,
    halide_error_code_param_too_small = -9,
    halide_error_code_param_too_large = -10,
    halide_error_code_out_of_memory = -11,
    halide_error_code_buffer_argument_is_null = -12,
    halide_error_code_debug_to_file_failed = -13,
    halide_error_code_copy_to_host_failed = -14,
    halide_error_code_copy_to_device_failed = -15,
    halide_error_code_device_malloc_failed = -16,
    halide_error_code_device_sync_failed = -17,
    halide_error_code_device_free_failed = -18,
    halide_error_code_no_device_interface = -19,
    halide_error_code_unimplemented = -20,
    halide_error_code_symbol_not_found = -21,
    halide_error_code_internal_error = -22,
    halide_error_code_device_run_failed = -23,
    halide_error_code_unaligned_host_ptr = -24,
    halide_error_code_bad_fold = -25,
    halide_error_code_fold_factor_too_small = -26,
    halide_error_code_requirement_failed = -27,
    halide_error_code_buffer_extents_negative = -28,
    halide_error_code_gpu_device_error = -29,
    halide_error_code_trace_failed = -30,
    halide_error_code_specialize_fail = -31,
    halide_error_code_device_wrap_native_failed = -32,
    halide_error_code_device_detach_native_failed = -33,
    halide_error_code_host_is_null = -34,
    halide_error_code_bad_extern_fold = -35,
    halide_error_code_device_interface_no_device = -36,
    halide_error_code_host_and_device_dirty = -37,
    halide_error_code_buffer_is_null = -38,
    halide_error_code_device_buffer_copy_failed = -39,
    halide_error_code_device_crop_unsupported = -40,
    halide_error_code_device_crop_failed = -41,
    halide_error_code_incompatible_device_interface = -42,
    halide_error_code_bad_dimensions = -43,
    halide_error_code_device_dirty_with_no_device_support = -44,
    halide_error_code_storage_bound_too_small = -45,
    halide_error_code_split_factor_not_positive = -46,
    halide_error_code_vscale_invalid = -47,
    halide_error_code_cannot_profile_pipeline = -48
};

/* ---- Hooks
 *
 * Pipelines call halide_X, which calls halide_default_X. To replace one, pass a function to its
 * setter, which returns the previous one; null restores the default. Except on Windows, a program
 * may instead define halide_X itself. */

/* The default writes the text to standard error. */
typedef void (*halide_print_t)(void *user_context, const char *text);
void halide_print(void *user_context, const char *text);
void halide_default_print(void *user_context, const char *text);
halide_print_t halide_set_custom_print(halide_print_t handler);

/* The default sends the message to halide_print and returns. The pipeline then returns its code. */
typedef void (*halide_error_handler_t)(void *user_context, const char *message);
void halide_error(void *user_context, const char *message);
void halide_default_error(void *user_context, const char *message);
halide_error_handler_t halide_set_error_handler(halide_error_handler_t handler);

/* Scratch memory. A pipeline frees every block before it returns. The defaults align blocks to 128
 * bytes, and keep freed ones for later calls. */
typedef void *(*halide_malloc_t)(void *user_context, size_t bytes);
typedef void (*halide_free_t)(void *user_context, void *block);
void *halide_malloc(void *user_context, size_t bytes);
void halide_free(void *user_context, void *block);
void *halide_default_malloc(void *user_context, size_t bytes);
void halide_default_free(void *user_context, void *block);
halide_malloc_t halide_set_custom_malloc(halide_malloc_t handler);
halide_free_t halide_set_custom_free(halide_free_t handler);

/* Returns to the system the memory that halide_default_free has kept. */
void halogen_release_scratch(void);
/* Does the same, sets how much may be kept from now on, and returns the previous limit. */
size_t halogen_set_scratch_limit(size_t bytes);

/* A parallel loop: runs `task` for min <= index < min + extent, each through halide_do_task, and
 * returns 0 or the result of a task that failed. */
typedef int (*halide_task_t)(void *user_context, int index, uint8_t *closure);
typedef int (*halide_do_par_for_t)(void *user_context, halide_task_t task, int min, int extent,
                                   uint8_t *closure);
int halide_do_par_for(void *user_context, halide_task_t task, int min, int extent,
                      uint8_t *closure);
int halide_default_do_par_for(void *user_context, halide_task_t task, int min, int extent,
                              uint8_t *closure);
halide_do_par_for_t halide_set_custom_do_par_for(halide_do_par_for_t handler);

typedef int (*halide_do_task_t)(void *user_context, halide_task_t task, int index,
                                uint8_t *closure);
int halide_do_task(void *user_context, halide_task_t task, int index, uint8_t *closure);
int halide_default_do_task(void *user_context, halide_task_t task, int index, uint8_t *closure);
halide_do_task_t halide_set_custom_do_task(halide_do_task_t handler);

/* ---- The default thread pool */

/* The count includes the calling thread. Setting it returns the previous one. 0 chooses the
 * default: HL_NUM_THREADS, or else the number of CPUs that the process may use. */
int halide_get_num_threads(void);
int halide_set_num_threads(int count);
/* Ends the pool's threads. A later parallel loop starts them again. Not for use inside a task. */
void halide_shutdown_thread_pool(void);

/* ---- The cache of memoized Funcs */

/* 0 chooses the default of 1 MiB. The newest entry is kept even if it alone is larger. */
void halide_memoization_cache_set_size(int64_t bytes);
void halide_memoization_cache_evict(void *user_context, uint64_t eviction_key);
void halide_memoization_cache_cleanup(void);

/* ---- Tracing */

enum halide_trace_event_code_t {
    halide_trace_load = 0,
    halide_trace_store = 1,
    halide_trace_begin_realization = 2,
    halide_trace_end_realization = 3,
    halide_trace_produce = 4,
    halide_trace_end_produce = 5,
    halide_trace_consume = 6,
    halide_trace_end_consume = 7,
    halide_trace_begin_pipeline = 8,
    halide_trace_end_pipeline = 9,
    halide_trace_tag = 10
};

typedef struct halide_trace_event_t {
    const char *func;
    void *value;          /* for a load or a store */
    int32_t *coordinates; /* for those a position, otherwise a min and an extent per dimension */
    const char *trace_tag;
    halide_type_t type;
    enum halide_trace_event_code_t event;
    int32_t parent_id;   /* what halide_trace returned for the enclosing event */
    int32_t value_index; /* the element of a tuple */
    int32_t dimensions;  /* the length of `coordinates` */
} halide_trace_event_t;

/* The head of a record in a trace file. The coordinates, the value, the Func's name and the tag
 * follow it, and `size` includes them and padding to four bytes. */
typedef struct halide_trace_packet_t {
    uint32_t size;
    int32_t id;
    halide_type_t type;
    enum halide_trace_event_code_t event;
    int32_t parent_id;
    int32_t value_index;
    int32_t dimensions;

#ifdef __cplusplus
    const int *coordinates() const { return reinterpret_cast<const int *>(this + 1); }
    const void *value() const { return coordinates() + dimensions; }
    const char *func() const {
        return static_cast<const char *>(value()) + type.bytes() * type.lanes;
    }
    const char *trace_tag() const { return func() + strlen(func()) + 1; }

    int *coordinates() { return reinterpret_cast<int *>(this + 1); }
    void *value() { return coordinates() + dimensions; }
    char *func() { return static_cast<char *>(value()) + type.bytes() * type.lanes; }
    char *trace_tag() { return func() + strlen(func()) + 1; }
#endif
} halide_trace_packet_t;

/* A hook, which returns an id for the event. The default appends a packet to the trace file if
 * there is one, and otherwise prints a line. */
typedef int32_t (*halide_trace_t)(void *user_context, const halide_trace_event_t *event);
int32_t halide_trace(void *user_context, const halide_trace_event_t *event);
int32_t halide_default_trace(void *user_context, const halide_trace_event_t *event);
halide_trace_t halide_set_custom_trace(halide_trace_t handler);

/* The trace file's descriptor, or 0 for none. Until it is set, HL_TRACE_FILE names the file. */
void halide_set_trace_file(int descriptor);
int halide_get_trace_file(void *user_context);
/* Closes the file that HL_TRACE_FILE named. */
int halide_shutdown_trace(void);

/* Writes a buffer as .npy, .mat or .tiff, by the path's extension, and otherwise as .tmp. */
int32_t halide_debug_to_file(void *user_context, const char *path, halide_buffer_t *buffer);

float halide_float16_bits_to_float(uint16_t bits);
double halide_float16_bits_to_double(uint16_t bits);

/* ---- The profiler, for pipelines whose target has the feature `profile`.
 * Times are in nanoseconds and memory in bytes. A call is counted when it has succeeded. */

typedef struct halide_profiler_func_stats {
    uint64_t time;
    uint64_t memory_current, memory_peak, memory_total; /* of the heap; the first is always 0 */
    uint64_t stack_peak;
    /* Their ratio is the mean number of threads that were busy while this Func was. */
    uint64_t active_threads_numerator, active_threads_denominator;
    const char *name;
    int num_allocs;
} halide_profiler_func_stats;

typedef struct halide_profiler_pipeline_stats {
    uint64_t time;
    uint64_t memory_current, memory_peak, memory_total;
    uint64_t active_threads_numerator, active_threads_denominator;
    const char *name;
    struct halide_profiler_func_stats *funcs; /* the first is "overhead" */
    void *next;                               /* the stats of another pipeline, or null */
    int num_funcs, runs, samples, num_allocs;
} halide_profiler_pipeline_stats;

struct halide_mutex {
    uintptr_t _private[1];
};

/* Only `pipelines` and `sleep_time` are used. The other fields keep Halide's layout. */
typedef struct halide_profiler_state {
    struct halide_mutex lock;
    struct halide_profiler_pipeline_stats *pipelines;
    struct halide_thread *sampling_thread;
    struct halide_profiler_instance_state *instances;
    void (*get_remote_profiler_state)(int *func, int *active_workers);
    int sleep_time; /* microseconds between samples, which a program may change */
    int shutdown;
} halide_profiler_state;

/* Sends everything since the last reset to halide_print, a line at a time. So does exit. */
void halide_profiler_report(void *user_context);
/* Forgets everything, and frees the stats. */
void halide_profiler_reset(void);
/* Ends the sampling thread, reports and resets. A later call of a pipeline starts it again. */
void halide_profiler_shutdown(void);
struct halide_profiler_state *halide_profiler_get_state(void);
/* Null if no pipeline of that name has run since the last reset. */
struct halide_profiler_pipeline_stats *halide_profiler_get_pipeline_state(const char *name);
/* Why funcs[func] has no time of its own, such as "fused into blur", or else "". */
const char *halogen_profiler_remark(const struct halide_profiler_pipeline_stats *stats, int func);
/* Hold this to use the state or the stats while other threads run pipelines. Until it is let go,
 * they wait, and so do report, reset, shutdown and get_pipeline_state. */
void halide_profiler_lock(struct halide_profiler_state *state);
void halide_profiler_unlock(struct halide_profiler_state *state);

/* ---- Devices. These check the buffer, and then call its interface or the one given. */

int halide_device_malloc(void *user_context, halide_buffer_t *buffer,
                         const halide_device_interface_t *device);
int halide_device_free(void *user_context, halide_buffer_t *buffer);
int halide_device_sync(void *user_context, halide_buffer_t *buffer);
void halide_device_release(void *user_context, const halide_device_interface_t *device);
/* Each copies only if the other side is dirty. */
int halide_copy_to_host(void *user_context, halide_buffer_t *buffer);
int halide_copy_to_device(void *user_context, halide_buffer_t *buffer,
                          const halide_device_interface_t *device);
/* Fills `to`, which `from` must cover: on `device`, or on the host if that is null. */
int halide_buffer_copy(void *user_context, halide_buffer_t *from,
                       const halide_device_interface_t *device, halide_buffer_t *to);
/* These give `part`, whose shape is already set, a view of the device memory of `whole`. */
int halide_device_crop(void *user_context, const halide_buffer_t *whole, halide_buffer_t *part);
int halide_device_slice(void *user_context, const halide_buffer_t *whole, int dimension,
                        int position, halide_buffer_t *part);
int halide_device_release_crop(void *user_context, halide_buffer_t *part);
/* Device memory that the program owns. */
int halide_device_wrap_native(void *user_context, halide_buffer_t *buffer, uint64_t handle,
                              const halide_device_interface_t *device);
int halide_device_detach_native(void *user_context, halide_buffer_t *buffer);
/* Whether freed device memory is kept, as it is at first. Turning that off frees what was kept. */
int halide_reuse_device_allocations(void *user_context, bool keeps);
bool halide_can_reuse_device_allocations(void *user_context);
/* The GPU to use, or -1 for any. Until it is set, HL_GPU_DEVICE gives it. */
void halide_set_gpu_device(int index);
int halide_get_gpu_device(void *user_context);

/* ---- Target features. Each is a bit's position in a mask of 64-bit words. */

typedef enum halide_target_feature_t {
    halide_target_feature_jit = 0,
    halide_target_feature_debug,
    halide_target_feature_enable_backtraces,
    halide_target_feature_no_asserts,
    halide_target_feature_no_bounds_query,
    halide_target_feature_sse41,
    halide_target_feature_avx,
    halide_target_feature_avx2,
    halide_target_feature_avxvnni,
    halide_target_feature_fma,
    halide_target_feature_fma4,
    halide_target_feature_f16c,
    halide_target_feature_armv7s,
    halide_target_feature_no_neon,
    halide_target_feature_vsx,
    halide_target_feature_power_arch_2_07,
    halide_target_feature_cuda,
    halide_target_feature_cuda_capability30,
    halide_target_feature_cuda_capability32,
    halide_target_feature_cuda_capability35,
    halide_target_feature_cuda_capability50,
    halide_target_feature_cuda_capability61,
    halide_target_feature_cuda_capability70,
    halide_target_feature_cuda_capability75,
    halide_target_feature_cuda_capability80,
    halide_target_feature_cuda_capability86,
    halide_target_feature_opencl,
    halide_target_feature_cl_doubles,
    halide_target_feature_cl_atomic64,
    halide_target_feature_user_context,
    halide_target_feature_profile,
    halide_target_feature_no_runtime,
    halide_target_feature_metal,
    halide_target_feature_c_plus_plus_mangling,
    halide_target_feature_large_buffers,
    halide_target_feature_hvx_128,
    halide_target_feature_hvx_v62,
    halide_target_feature_fuzz_float_stores,
    halide_target_feature_soft_float_abi,
    halide_target_feature_msan,
    halide_target_feature_avx512,
    halide_target_feature_avx512_knl,
    halide_target_feature_avx512_skylake,
    halide_target_feature_avx512_cannonlake,
    halide_target_feature_avx512_zen4,
    halide_target_feature_avx512_zen5,
    halide_target_feature_avx512_sapphirerapids,
    halide_target_feature_trace_loads,
    halide_target_feature_trace_stores,
    halide_target_feature_trace_realizations,
    halide_target_feature_trace_pipeline,
    halide_target_feature_hvx_v65,
    halide_target_feature_hvx_v66,
    halide_target_feature_hvx_v68,
    halide_target_feature_cl_half,
    halide_target_feature_strict_float,
    halide_target_feature_tsan,
    halide_target_feature_asan,
    halide_target_feature_d3d12compute,
    halide_target_feature_check_unsafe_promises,
    halide_target_feature_hexagon_dma,
    halide_target_feature_embed_bitcode,
    halide_target_feature_enable_llvm_loop_opt,
    halide_target_feature_wasm_mvponly,
    halide_target_feature_wasm_simd128,
    halide_target_feature_wasm_threads,
    halide_target_feature_wasm_bulk_memory,
    halide_target_feature_webgpu,
    halide_target_feature_sve,
    halide_target_feature_sve2,
    halide_target_feature_egl,
    halide_target_feature_arm_dot_prod,
    halide_target_feature_arm_fp16,
    halide_llvm_large_code_model,
    halide_target_feature_rvv,
    halide_target_feature_armv8a,
    halide_target_feature_armv81a,
    halide_target_feature_armv82a,
    halide_target_feature_armv83a,
    halide_target_feature_armv84a,
    halide_target_feature_armv85a,
    halide_target_feature_armv86a,
    halide_target_feature_armv87a,
    halide_target_feature_armv88a,
    halide_target_feature_armv89a,
    halide_target_feature_sanitizer_coverage,
    halide_target_feature_profile_by_timer,
    halide_target_feature_spirv,
    halide_target_feature_vulkan,
    halide_target_feature_vulkan_int8,
    halide_target_feature_vulkan_int16,
    halide_target_feature_vulkan_int64,
    halide_target_feature_vulkan_float16,
    halide_target_feature_vulkan_float64,
    halide_target_feature_vulkan_version10,
    halide_target_feature_vulkan_version12,
    halide_target_feature_vulkan_version13,
    halide_target_feature_semihosting,
    halide_target_feature_avx10_1,
    halide_target_feature_x86_apx,
    halide_target_feature_simulator,
    halide_target_feature_end
} halide_target_feature_t;

/* A hook: returns 0 if this processor lacks a feature in the mask of `count` words. */
typedef int (*halide_can_use_target_features_t)(int count, const uint64_t *features);
int halide_can_use_target_features(int count, const uint64_t *features);
int halide_default_can_use_target_features(int count, const uint64_t *features);
halide_can_use_target_features_t halide_set_custom_can_use_target_features(
    halide_can_use_target_features_t handler);

#ifdef __cplusplus
} /* extern "C" */

extern "C++" {

namespace halogen_detail {
/* Left undefined for a type that cannot be an element. */
template <typename T>
struct element;
template <halide_type_code_t Code, int Bits>
struct described {
    static constexpr halide_type_t type() { return {Code, Bits}; }
};
/* clang-format off */
template <typename T> struct element<T *> : described<halide_type_handle, 64> {};
template <> struct element<bool> : described<halide_type_uint, 1> {};
template <> struct element<int8_t> : described<halide_type_int, 8> {};
template <> struct element<int16_t> : described<halide_type_int, 16> {};
template <> struct element<int32_t> : described<halide_type_int, 32> {};
template <> struct element<int64_t> : described<halide_type_int, 64> {};
template <> struct element<uint8_t> : described<halide_type_uint, 8> {};
template <> struct element<uint16_t> : described<halide_type_uint, 16> {};
template <> struct element<uint32_t> : described<halide_type_uint, 32> {};
template <> struct element<uint64_t> : described<halide_type_uint, 64> {};
template <> struct element<float> : described<halide_type_float, 32> {};
template <> struct element<double> : described<halide_type_float, 64> {};
#ifdef HALIDE_CPP_COMPILER_HAS_FLOAT16
template <> struct element<_Float16> : described<halide_type_float, 16> {};
#endif
/* clang-format on */
} /* namespace halogen_detail */

/* A program may specialise this for a type of its own, such as a 16-bit float. */
template <typename T>
constexpr halide_type_t halide_type_of() {
    return halogen_detail::element<T>::type();
}

#ifdef HALOGEN_HAS_CPP17
/* What NAME.function_info.h says about a pipeline at compile time. */
namespace HalideFunctionInfo {
enum ArgumentKind { InputScalar = 0, InputBuffer = 1, OutputBuffer = 2 };

struct ArgumentInfo {
    std::string_view name;
    ArgumentKind kind;
    int32_t dimensions;
    halide_type_t type;
};
} /* namespace HalideFunctionInfo */
#endif

} /* extern "C++" */
#endif

#endif
