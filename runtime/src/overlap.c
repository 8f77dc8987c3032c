/* Decides whether buffers share elements.
 *
 * Buffers whose byte ranges are apart, the usual case, do not. Otherwise the question is whether
 * some sum of multiples of their strides equals the distance between them. A search from the
 * largest stride down answers it in a few steps for crops, rows and channels of one allocation. */
#include "internal.h"

/* Past either limit the answer is "they overlap", which is safe. */
enum { MAX_TERMS = 64, MAX_SEARCH_STEPS = 1 << 20 };

/* Stands for any of 0, stride, ..., count * stride. */
struct term {
    int64_t stride, count;
    int64_t reach, divisor; /* the largest sum and the gcd of this term and all smaller ones */
};

struct sum {
    struct term terms[MAX_TERMS]; /* by rising stride, all positive */
    int size;
    int steps_left;
};

static void sum_start(struct sum *sum) {
    sum->size = 0;
    sum->steps_left = MAX_SEARCH_STEPS;
}

static void sum_add(struct sum *sum, int64_t stride, int64_t count) {
    if (stride == 0 || count == 0) return;
    if (sum->size == MAX_TERMS) {
        sum->steps_left = 0;
        return;
    }
    int i = sum->size++;
    for (; i > 0 && sum->terms[i - 1].stride > stride; i--) sum->terms[i] = sum->terms[i - 1];
    sum->terms[i] = (struct term){.stride = stride, .count = count};
}

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

/* Whether the first `size` terms can add up to something from `low` to `high`. */
static bool search(struct sum *sum, int size, int64_t low, int64_t high) {
    if (--sum->steps_left < 0) return true;
    if (high < 0 || low <= 0) return high >= 0;
    if (size == 0) return false;
    const struct term *term = &sum->terms[size - 1];
    if (high - high % term->divisor < low) return false;
    int64_t rest = term->reach - term->stride * term->count;
    int64_t fewest = max64(0, (low - rest + term->stride - 1) / term->stride);
    for (int64_t n = min64(term->count, high / term->stride); n >= fewest; n--) {
        if (search(sum, size - 1, low - n * term->stride, high - n * term->stride)) return true;
    }
    return false;
}

static bool sum_can_be(struct sum *sum, int64_t low, int64_t high) {
    int size = 0;
    for (int i = 0; i < sum->size; i++) {
        struct term term = sum->terms[i], *last = size ? &sum->terms[size - 1] : NULL;
        int64_t reach = term.stride * term.count;
        /* A term that only extends the previous one's progression, leaving no gap, merges with it.
         */
        if (last && term.stride % last->stride == 0 &&
            term.stride / last->stride <= last->count + 1) {
            last->count += reach / last->stride;
            last->reach += reach;
        } else {
            term.reach = reach + (last ? last->reach : 0);
            term.divisor = gcd(term.stride, last ? last->divisor : 0);
            sum->terms[size++] = term;
        }
    }
    return search(sum, size, low, high);
}

/* Counting up from the lowest element of `a` and down from the highest of `b` makes every term
 * positive. */
static COLD bool share_bytes(const halide_buffer_t *a, const halide_buffer_t *b) {
    struct sum sum;
    sum_start(&sum);
    const halide_buffer_t *both[] = {a, b};
    int64_t slack = 0;
    for (int i = 0; i < 2; i++) {
        int bytes = element_bytes(both[i]->type);
        slack += bytes - 1;
        for (int d = 0; d < both[i]->dimensions; d++) {
            sum_add(&sum, abs64(both[i]->dim[d].stride) * bytes, both[i]->dim[d].extent - 1);
        }
    }
    int64_t distance = (int64_t)(host_bytes(b).end - 1 - host_bytes(a).begin);
    return sum_can_be(&sum, distance - slack, distance);
}

/* Two positions collide if a step forwards in the last dimension where they differ can be undone by
 * steps either way in the earlier ones. */
static COLD bool positions_collide(const halide_buffer_t *buffer) {
    for (int last = 0; last < buffer->dimensions; last++) {
        if (buffer->dim[last].extent == 1) continue;
        struct sum sum;
        sum_start(&sum);
        int64_t stride = abs64(buffer->dim[last].stride), target = -stride;
        sum_add(&sum, stride, buffer->dim[last].extent - 2);
        for (int d = 0; d < last; d++) {
            int64_t step = abs64(buffer->dim[d].stride), count = buffer->dim[d].extent - 1;
            sum_add(&sum, step, 2 * count);
            target += step * count;
        }
        if (sum_can_be(&sum, target, target)) return true;
    }
    return false;
}

/* If each stride clears all that the smaller ones reach, as in any planar or interleaved layout,
 * there is no need to search. */
static inline bool overlaps_itself(const halide_buffer_t *buffer) {
    const halide_dimension_t *dim = buffer->dim;
    for (int d = 0; d < buffer->dimensions; d++) {
        int64_t stride = abs64(dim[d].stride), reach = 0;
        for (int other = 0; other < buffer->dimensions; other++) {
            int64_t step = abs64(dim[other].stride);
            if (other != d && step <= stride) reach += step * (dim[other].extent - 1);
        }
        if (UNLIKELY(stride <= reach && dim[d].extent > 1)) return positions_collide(buffer);
    }
    return false;
}

/* Whether each position of the output has the same address in the input. */
static bool is_in_place(const halide_buffer_t *input, const halide_buffer_t *output) {
    int bytes = element_bytes(output->type);
    if (input->dimensions != output->dimensions || element_bytes(input->type) != bytes)
        return false;
    uintptr_t offset = 0;
    for (int d = 0; d < output->dimensions; d++) {
        halide_dimension_t in = input->dim[d], out = output->dim[d];
        if (in.stride != out.stride && out.extent > 1) return false;
        offset += (uintptr_t)(((int64_t)out.min - in.min) * in.stride);
    }
    return (uintptr_t)input->host + offset * (uintptr_t)bytes == (uintptr_t)output->host;
}

static COLD int check_pair(halogen_frame *frame, void **arguments, int output, int other,
                           char sharing) {
    const halide_filter_argument_t *described = frame->metadata->arguments;
    if (sharing == 's' && is_in_place(arguments[other], arguments[output])) return 0;
    if (!share_bytes(arguments[other], arguments[output])) return 0;
    const char *hint = sharing == 's' ? "To run in place, give both the same address at each "
                                        "position; otherwise give the output its own memory."
                                      : "Give the output its own memory.";
    return halogen_fail(frame, halide_error_code_constraint_violated,
                        "output %s overlaps %s %s, so the result would be corrupt. %s",
                        WORDS(string_word(described[output].name), role_word(&described[other]),
                              string_word(described[other].name), string_word(hint)));
}

static NOINLINE int check_overlap(halogen_frame *frame, void **arguments, const char *sharing) {
    const halide_filter_argument_t *described = frame->metadata->arguments;
    int count = frame->metadata->num_arguments;
    for (int output = 0; output < count; output++) {
        if (described[output].kind != halide_argument_kind_output_buffer) continue;
        const halide_buffer_t *buffer = arguments[output];
        struct byte_range written = host_bytes(buffer);
        if (!buffer->host || written.begin == written.end) continue;
        if (UNLIKELY(overlaps_itself(buffer))) {
            return halogen_fail(frame, halide_error_code_constraint_violated,
                                "output %s overlaps itself: its strides give two positions the "
                                "same address.",
                                WORDS(string_word(described[output].name)));
        }
        for (int other = 0; other < count; other++) {
            bool is_input = described[other].kind == halide_argument_kind_input_buffer;
            bool is_output = described[other].kind == halide_argument_kind_output_buffer;
            if (is_input ? sharing[other] == 'a' : !is_output || other >= output) continue;
            const halide_buffer_t *neighbour = arguments[other];
            struct byte_range used = host_bytes(neighbour);
            if (!neighbour->host || used.end <= written.begin || written.end <= used.begin)
                continue;
            int error =
                check_pair(frame, arguments, output, other, is_input ? sharing[other] : 'n');
            if (error) return error;
        }
    }
    return 0;
}

/* The end of a buffer's memory if each stride clears all the dimensions before it, as in a planar
 * image or a crop of one. Otherwise 0. */
static inline uintptr_t planar_end(const halide_buffer_t *buffer) {
    int64_t reach = 0;
    for (const halide_dimension_t *dim = buffer->dim, *end = dim + buffer->dimensions; dim < end;
         dim++) {
        if (dim->stride <= reach || dim->extent == 0) return 0;
        reach += (int64_t)dim->stride * (dim->extent - 1);
    }
    return (uintptr_t)buffer->host + (uintptr_t)((reach + 1) * element_bytes(buffer->type));
}

/* The usual case takes one pass: the buffers are planar, and from the first output on, each lies
 * outside the range that spans all those before it. */
EXPORT int halogen_check_overlap(halogen_frame *frame, void **arguments, const char *sharing) {
    const halide_filter_argument_t *described = frame->metadata->arguments;
    struct byte_range earlier = {UINTPTR_MAX, 0};
    bool has_output = false;
    for (int i = 0, count = frame->metadata->num_arguments; i < count; i++) {
        if (described[i].kind == halide_argument_kind_input_scalar) continue;
        const halide_buffer_t *buffer = arguments[i];
        uintptr_t begin = (uintptr_t)buffer->host, end = begin ? planar_end(buffer) : 0;
        has_output |= described[i].kind == halide_argument_kind_output_buffer;
        bool may_clash = has_output && begin < earlier.end && earlier.begin < end;
        if (UNLIKELY(!end || may_clash)) return check_overlap(frame, arguments, sharing);
        if (begin < earlier.begin) earlier.begin = begin;
        if (end > earlier.end) earlier.end = end;
    }
    return 0;
}
