#include "calls.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, GUARD = 256 * PAGE, MOST_MAPPINGS = 256 };

const struct pipeline *chosen_pipeline(void) {
    const struct pipeline *pipeline = pipelines;
    while (pipeline->name && strcmp(pipeline->name, getenv("PIPELINE"))) pipeline++;
    CHECK(pipeline->name);
    return pipeline;
}

static struct mapping {
    uint8_t *memory, *start;
    size_t bytes;
} mappings[MOST_MAPPINGS];

static struct mapping *mapping_of(void *memory) {
    struct mapping *mapping = mappings;
    while (mapping->memory != memory) CHECK(++mapping < mappings + MOST_MAPPINGS);
    return mapping;
}

void *guarded_malloc(double bytes) {
    if (bytes > (sizeof(void *) == 8 ? 0x1p40 : 0x1p28)) return NULL;
    size_t room = ((size_t)bytes + PAGE - 1) / PAGE * PAGE, total = room + 2 * GUARD;
    uint8_t *start = mmap(NULL, total, PROT_NONE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    CHECK(!room || !mprotect(start + GUARD, room, PROT_READ | PROT_WRITE));
    if (room > GUARD) madvise(start, total, MADV_NOHUGEPAGE);
    uint8_t *memory = start + GUARD + (random_between(0, 1) ? room - (size_t)bytes : 0);
    *mapping_of(NULL) = (struct mapping){memory, start, total};
    return memory;
}

void guarded_free(void *memory) {
    if (!memory) return;
    struct mapping *mapping = mapping_of(memory);
    CHECK(!munmap(mapping->start, mapping->bytes));
    mapping->memory = NULL;
}

bool is_scalar(const struct operand *operand) {
    return operand->described->kind == halide_argument_kind_input_scalar;
}

bool is_output(const struct operand *operand) {
    return operand->described->kind == halide_argument_kind_output_buffer;
}

static int element_size(const struct operand *operand) { return operand->described->type.bits / 8; }

double count_elements(const struct operand *operand) {
    double count = 1;
    for (int d = 0; d < operand->described->dimensions; d++) {
        count *= fmax(operand->dim[d].extent, 0);
    }
    return count;
}

/* How far the elements reach from the host pointer, forwards if `way` is 1 and backwards if -1. */
static double reach_bytes(const struct operand *operand, double way) {
    double reach = 0;
    for (int d = 0; d < operand->described->dimensions && count_elements(operand); d++) {
        reach += fmax(way * operand->dim[d].stride * (operand->dim[d].extent - 1), 0);
    }
    return reach * element_size(operand);
}

double span_bytes(const struct operand *operand) {
    if (!count_elements(operand)) return 0;
    return reach_bytes(operand, -1) + reach_bytes(operand, 1) + element_size(operand);
}

static uint8_t *element_at(const struct operand *operand, int index) {
    int64_t offset = 0;
    for (int d = 0; d < operand->described->dimensions; d++) {
        offset += (int64_t)(index % operand->dim[d].extent) * operand->dim[d].stride;
        index /= operand->dim[d].extent;
    }
    return operand->buffer.host + offset * element_size(operand);
}

void set_scalar(struct operand *operand, double value) {
    if (operand->described->type.code == halide_type_float) {
        operand->scalar.u.f32 = (float)value;
    } else {
        operand->scalar.u.i64 = (int64_t)value; /* narrower types take its first bytes */
    }
}

void pack_strides(const struct call *call, struct operand *operand) {
    const halide_dimension_t *sample = call->pipeline->samples[operand - call->operands].dim;
    for (int d = 0; d < operand->described->dimensions; d++) {
        uint32_t stride = 1;
        for (int inner = 0; inner < operand->described->dimensions; inner++) {
            if (sample[inner].stride < sample[d].stride) stride *= operand->dim[inner].extent;
        }
        operand->dim[d].stride = (int32_t)stride;
    }
}

void start_call(struct call *call, const struct pipeline *pipeline) {
    const halide_filter_metadata_t *metadata = pipeline->metadata();
    *call = (struct call){pipeline, metadata->num_arguments};
    FOR_OPERANDS(operand, call) {
        ptrdiff_t i = operand - call->operands;
        operand->described = &metadata->arguments[i];
        operand->buffer = (halide_buffer_t){.type = operand->described->type,
                                            .dimensions = operand->described->dimensions,
                                            .dim = operand->dim};
        memcpy(operand->dim, pipeline->samples[i].dim, sizeof operand->dim);
        set_scalar(operand, pipeline->samples[i].scalar);
        call->argv[i] = is_scalar(operand) ? (void *)&operand->scalar : &operand->buffer;
    }
}

static bool give_zeroes(struct operand *operand) {
    if (!(operand->memory = guarded_malloc(span_bytes(operand)))) return false;
    operand->buffer.host = operand->memory + (size_t)reach_bytes(operand, -1);
    return true;
}

bool give_memory(struct operand *operand) {
    if (!give_zeroes(operand)) return false;
    double count = count_elements(operand);
    for (int i = 0; !is_output(operand) && count <= MANY_ELEMENTS && i < count; i++) {
        halide_scalar_value_t value = {.u.i64 = random_between(0, UINT32_MAX)};
        if (operand->described->type.code == halide_type_float) value.u.f32 = value.u.u8 / 256.0f;
        memcpy(element_at(operand, i), &value, element_size(operand));
    }
    return true;
}

void start_usual_call(struct call *call, const struct pipeline *pipeline) {
    start_call(call, pipeline);
    FOR_OPERANDS(operand, call) CHECK(is_scalar(operand) || give_memory(operand));
}

void end_call(struct call *call) { FOR_OPERANDS(operand, call) guarded_free(operand->memory); }

static void copy_densely(struct call *plain, struct operand *to, const struct operand *from) {
    double count = count_elements(from);
    to->scalar = from->scalar;
    to->buffer.host = from->buffer.host;
    memcpy(to->dim, from->dim, sizeof to->dim);
    if (is_scalar(to) || !count || count > MANY_ELEMENTS) return;
    pack_strides(plain, to);
    CHECK(give_zeroes(to));
    for (int i = 0; !is_output(to) && i < count; i++) {
        memcpy(element_at(to, i), element_at(from, i), element_size(to));
    }
}

static void compare_and_clear(struct operand *output, const struct operand *wanted) {
    for (int i = 0, count = (int)count_elements(output); i < count; i++) {
        uint8_t *got = element_at(output, i), *right = element_at(wanted, i);
        bool is_float = output->described->type.code == halide_type_float;
        bool are_nan = is_float && isnan(*(float *)got) && isnan(*(float *)right);
        CHECK(are_nan || !memcmp(got, right, element_size(output)));
        memset(got, 0, element_size(output));
    }
    size_t span = (size_t)span_bytes(output);
    if (span && span < GUARD) {
        CHECK(!output->memory[0] && !memcmp(output->memory, output->memory + 1, span - 1));
    }
}

bool check_outputs(struct call *call) {
    struct call plain;
    start_call(&plain, call->pipeline);
    for (int i = 0; i < call->count; i++) {
        copy_densely(&plain, &plain.operands[i], &call->operands[i]);
    }
    bool is_known = call->pipeline->run_unscheduled(plain.argv) == 0;
    for (int i = 0; is_known && i < call->count; i++) {
        struct operand *operand = &call->operands[i];
        if (is_output(operand)) compare_and_clear(operand, &plain.operands[i]);
    }
    forget_errors();
    end_call(&plain);
    return is_known;
}
