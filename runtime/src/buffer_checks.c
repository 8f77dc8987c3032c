/* Checks buffer arguments one at a time, and answers bounds queries. */
#include "internal.h"

/* Small enough that sums of a few spans cannot overflow, and beyond any address space. */
#define MAX_SPAN_BYTES (sizeof(void *) == 8 ? (int64_t)1 << 56 : INT32_MAX)

static int64_t role_word(const halide_filter_argument_t *argument) {
    return string_word(argument->kind == halide_argument_kind_output_buffer ? "output" : "input");
}

static COLD int refuse_argument(halogen_frame *frame, const halide_filter_argument_t *argument,
                                int code, const char *format, const int64_t *values) {
    struct text text;
    error_start(&text, frame);
    text_format(&text, "%s %s ", WORDS(role_word(argument), string_word(argument->name)));
    text_format(&text, format, values);
    return error_send(&text, frame, code);
}

static bool asks_for_bounds(const halide_buffer_t *buffer) {
    return !buffer->host && !buffer->device;
}

static bool is_empty(const halide_buffer_t *buffer) {
    for (int d = 0; d < buffer->dimensions; d++) {
        if (buffer->dim[d].extent == 0) return true;
    }
    return false;
}

static inline struct byte_range host_bytes(const halide_buffer_t *buffer) {
    uintptr_t below = 0, above = 1;
    for (int d = 0; d < buffer->dimensions; d++) {
        halide_dimension_t dim = buffer->dim[d];
        if (UNLIKELY(dim.extent == 0)) return (struct byte_range){0, 0};
        int64_t reach = (int64_t)dim.stride * (dim.extent - 1);
        below += (uintptr_t)max64(-reach, 0);
        above += (uintptr_t)max64(reach, 0);
    }
    uintptr_t host = (uintptr_t)buffer->host, bytes = (uintptr_t)element_bytes(buffer->type);
    return (struct byte_range){host - below * bytes, host + above * bytes};
}

static inline int check_shape(halogen_frame *frame, const halide_filter_argument_t *argument,
                              const halide_buffer_t *buffer) {
    int64_t span = 1;
    for (int d = 0; d < buffer->dimensions; d++) {
        halide_dimension_t dim = buffer->dim[d];
        if (UNLIKELY(dim.extent < 0)) {
            return refuse_argument(frame, argument, halide_error_code_buffer_extents_negative,
                                   "has the negative extent %d in dimension %d.",
                                   WORDS(dim.extent, d));
        }
        if (UNLIKELY((int64_t)dim.min + dim.extent - 1 > INT32_MAX)) {
            return refuse_argument(frame, argument, halide_error_code_buffer_extents_too_large,
                                   "has min %d and extent %d in dimension %d, so its coordinates "
                                   "do not fit in 32 bits.",
                                   WORDS(dim.min, dim.extent, d));
        }
        span = min64(span + abs64((int64_t)dim.stride * (dim.extent - 1)), MAX_SPAN_BYTES + 1);
    }
    if (asks_for_bounds(buffer)) return 0;
    struct byte_range range = host_bytes(buffer);
    uintptr_t host = (uintptr_t)buffer->host;
    bool fits = span * element_bytes(buffer->type) <= MAX_SPAN_BYTES;
    bool wraps = host && (range.begin > host || range.end <= host);
    if (UNLIKELY(!fits || wraps) && !is_empty(buffer)) {
        return refuse_argument(frame, argument, halide_error_code_buffer_allocation_too_large,
                               "has extents and strides that reach outside the address space.",
                               NULL);
    }
    return 0;
}

static inline int check_host_memory(halogen_frame *frame, const halide_filter_argument_t *argument,
                                    const halide_buffer_t *buffer) {
    if (UNLIKELY(buffer->flags & halide_buffer_flag_device_dirty)) {
        return refuse_argument(frame, argument,
                               halide_error_code_device_dirty_with_no_device_support,
                               "has newer data on a device, but this pipeline runs on the CPU. "
                               "Call copy_to_host first.",
                               NULL);
    }
    if (UNLIKELY(!buffer->host) && !is_empty(buffer)) {
        return refuse_argument(frame, argument, halide_error_code_host_is_null,
                               "has only device memory, but this pipeline runs on the CPU.", NULL);
    }
    int bytes = element_bytes(buffer->type);
    if (UNLIKELY((uintptr_t)buffer->host & (uintptr_t)(bytes - 1))) {
        return refuse_argument(frame, argument, halide_error_code_unaligned_host_ptr,
                               "is at %p, which is not aligned to its %d-byte elements.",
                               WORDS((int64_t)(uintptr_t)buffer->host, bytes));
    }
    return 0;
}

static inline int check_buffer(halogen_frame *frame, const halide_filter_argument_t *argument,
                               const halide_buffer_t *buffer, bool has_device) {
    if (UNLIKELY(!buffer)) {
        return refuse_argument(frame, argument, halide_error_code_buffer_argument_is_null,
                               "is a null pointer.", NULL);
    }
    bool is_question = asks_for_bounds(buffer);
    if (UNLIKELY(!same_type(buffer->type, argument->type)) && !is_question) {
        return refuse_argument(frame, argument, halide_error_code_bad_type,
                               "must have type %t, but the buffer passed has type %t.",
                               WORDS(type_word(argument->type), type_word(buffer->type)));
    }
    if (UNLIKELY(buffer->dimensions != argument->dimensions)) {
        return refuse_argument(frame, argument, halide_error_code_bad_dimensions,
                               "must have %d dimensions, but the buffer passed has %d.",
                               WORDS(argument->dimensions, buffer->dimensions));
    }
    if (UNLIKELY(!buffer->dim) && buffer->dimensions > 0) {
        return refuse_argument(frame, argument, halide_error_code_bad_dimensions,
                               "has a null pointer for its dimensions.", NULL);
    }
    int error = check_shape(frame, argument, buffer);
    if (error || is_question || (has_device && buffer->device)) return error;
    return check_host_memory(frame, argument, buffer);
}

/* A buffer with no elements needs no memory, so its null host asks nothing by itself. As an input
 * it is the usual way to ask, though, unless there is nothing to compute. */
static COLD bool is_bounds_query(const halide_filter_metadata_t *metadata, void **arguments) {
    bool an_input_asks = false, has_work = false;
    for (int i = 0; i < metadata->num_arguments; i++) {
        int kind = metadata->arguments[i].kind;
        if (kind == halide_argument_kind_input_scalar) continue;
        const halide_buffer_t *buffer = arguments[i];
        if (asks_for_bounds(buffer) && !is_empty(buffer)) return true;
        if (kind == halide_argument_kind_output_buffer) {
            has_work |= !is_empty(buffer);
        } else {
            an_input_asks |= asks_for_bounds(buffer);
        }
    }
    return an_input_asks && has_work;
}

/* The CPU is about to write the outputs, which makes their copies on a device stale. */
static COLD void mark_outputs_dirty(const halide_filter_metadata_t *metadata, void **arguments) {
    for (int i = 0; i < metadata->num_arguments; i++) {
        if (metadata->arguments[i].kind != halide_argument_kind_output_buffer) continue;
        halide_buffer_t *buffer = arguments[i];
        if (buffer->device) buffer->flags |= halide_buffer_flag_host_dirty;
    }
}

/* A pipeline that has a device keeps the dirty flags itself. */
static NOINLINE int check_buffers(halogen_frame *frame, void **arguments, int64_t *is_query,
                                  bool has_device) {
    const halide_filter_metadata_t *metadata = frame->metadata;
    bool all_plain = true;
    *is_query = 0;
    for (int i = 0; i < metadata->num_arguments; i++) {
        const halide_filter_argument_t *argument = &metadata->arguments[i];
        if (argument->kind == halide_argument_kind_input_scalar) continue;
        const halide_buffer_t *buffer = arguments[i];
        int error = check_buffer(frame, argument, buffer, has_device);
        if (UNLIKELY(error)) return error;
        all_plain &= buffer->host && !buffer->device;
    }
    if (UNLIKELY(!all_plain)) {
        *is_query = is_bounds_query(metadata, arguments);
        if (!*is_query && !has_device) mark_outputs_dirty(metadata, arguments);
    }
    return 0;
}

/* Whether the buffer is of the usual kind, which check_buffer would accept: on the host alone, with
 * elements, and with no negative stride. */
static inline bool is_ordinary(const halide_filter_argument_t *argument,
                               const halide_buffer_t *buffer) {
    if (!buffer || !buffer->host || !buffer->dim || buffer->device) return false;
    if (buffer->flags & halide_buffer_flag_device_dirty) return false;
    if (!same_type(buffer->type, argument->type)) return false;
    if (buffer->dimensions != argument->dimensions) return false;
    uint64_t bytes = (uint64_t)element_bytes(buffer->type), span = 1;
    for (const halide_dimension_t *dim = buffer->dim, *end = dim + buffer->dimensions; dim < end;
         dim++) {
        int32_t last;
        if (dim->extent <= 0 || dim->stride < 0) return false;
        if (__builtin_add_overflow(dim->min, dim->extent - 1, &last)) return false;
        span += (uint64_t)dim->stride * (uint64_t)(dim->extent - 1);
        if (span > MAX_SPAN_BYTES / 8) return false;
    }
    uintptr_t host = (uintptr_t)buffer->host;
    return !(host & (bytes - 1)) && host + (uintptr_t)(span * bytes) > host;
}

EXPORT int halogen_check_buffers(halogen_frame *frame, void **arguments, int64_t *is_query) {
    const halide_filter_argument_t *described = frame->metadata->arguments;
    for (int i = 0, count = frame->metadata->num_arguments; i < count; i++) {
        if (described[i].kind == halide_argument_kind_input_scalar) continue;
        if (UNLIKELY(!is_ordinary(&described[i], arguments[i]))) {
            return check_buffers(frame, arguments, is_query, false);
        }
    }
    *is_query = 0;
    return 0;
}

static COLD int refuse_region(halogen_frame *frame, int64_t argument, int d, halide_dimension_t dim,
                              const int64_t *range, const char *hint) {
    bool has_hint = hint && *hint;
    int64_t last = (int64_t)dim.min + dim.extent - 1;
    return refuse_argument(
        frame, &frame->metadata->arguments[argument], halide_error_code_access_out_of_bounds,
        "is accessed from %d to %d in dimension %d, but the buffer covers %d to %d.%s%s",
        WORDS(range[0], range[1], d, dim.min, last, string_word(has_hint ? " " : ""),
              string_word(has_hint ? hint : "")));
}

EXPORT int halogen_check_region(halogen_frame *frame, void **arguments, int64_t argument,
                                const int64_t *region, const char *hint) {
    const halide_buffer_t *buffer = arguments[argument];
    int uncovered = -1;
    for (int d = buffer->dimensions; d-- > 0;) {
        int64_t first = region[2 * d], last = region[2 * d + 1], min = buffer->dim[d].min;
        if (UNLIKELY(last < first)) return 0; /* an empty region is anywhere */
        if (UNLIKELY(first < min || last >= min + buffer->dim[d].extent)) uncovered = d;
    }
    if (uncovered < 0) return 0;
    return refuse_region(frame, argument, uncovered, buffer->dim[uncovered], region + 2 * uncovered,
                         hint);
}

static void set_shape(halide_buffer_t *buffer, const int64_t *shape) {
    for (int d = 0; d < buffer->dimensions; d++, shape += 3) {
        buffer->dim[d] =
            (halide_dimension_t){(int32_t)shape[0], (int32_t)shape[1], (int32_t)shape[2], 0};
    }
}

EXPORT int halogen_answer_query(halogen_frame *frame, void **arguments, int64_t argument,
                                const int64_t *shape) {
    const halide_filter_argument_t *description = &frame->metadata->arguments[argument];
    halide_buffer_t *buffer = arguments[argument];
    if (!asks_for_bounds(buffer)) return 0;
    for (int i = 0; i < 3 * buffer->dimensions; i++) {
        if (shape[i] == (int32_t)shape[i]) continue;
        const int64_t *dim = shape + i - i % 3;
        return refuse_argument(frame, description, halide_error_code_buffer_extents_too_large,
                               "would need min %d, extent %d and stride %d in dimension %d, which "
                               "do not fit in 32 bits.",
                               WORDS(dim[0], dim[1], dim[2], i / 3));
    }
    buffer->type = description->type;
    set_shape(buffer, shape);
    return 0;
}

EXPORT void halogen_describe_buffer(int64_t *memory, void *host, int64_t type, int64_t dimensions,
                                    const int64_t *shape) {
    _Static_assert(sizeof(halide_buffer_t) <= 7 * sizeof *memory, "the dimensions follow it");
    halide_buffer_t buffer = {.host = host,
                              .type = type_from_word(type),
                              .dimensions = (int32_t)dimensions,
                              .dim = (halide_dimension_t *)(memory + 7)};
    set_shape(&buffer, shape);
    memcpy(memory, &buffer, sizeof buffer);
}
