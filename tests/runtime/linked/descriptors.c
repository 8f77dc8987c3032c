/* Calls a pipeline with spoilt arguments. SEED and CALLS in the environment choose the calls.
 *
 * A descriptor never claims memory that it lacks, since no pipeline could tell. */
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "calls.h"

#define PICK(...) \
    ((const double[]){__VA_ARGS__}[random_between(0, sizeof((double[]){__VA_ARGS__}) / 8 - 1)])

enum { MOST_SCRATCH = 1 << 18, MOST_SECONDS = 5 };

static struct call call;
static int live_blocks;

static void *guarded_scratch(void *user_context, size_t bytes) {
    if (bytes > MOST_SCRATCH) return NULL;
    live_blocks++;
    return guarded_malloc((double)bytes);
}

static void free_scratch(void *user_context, void *block) {
    live_blocks--;
    guarded_free(block);
}

static void print_call_and_exit(int signal_number) {
    fprintf(stderr, "%s in this call of %s:\n", strsignal(signal_number), call.pipeline->name);
    FOR_OPERANDS(operand, &call) {
        fprintf(stderr, "  %s:", operand->described->name);
        if (is_scalar(operand)) {
            fprintf(stderr, " %d or %g", operand->scalar.u.i32, operand->scalar.u.f32);
        }
        for (int d = 0; d < operand->described->dimensions; d++) {
            halide_dimension_t dim = operand->dim[d];
            fprintf(stderr, " {%d, %d, %d}", dim.min, dim.extent, dim.stride);
        }
        fprintf(stderr, is_scalar(operand) || operand->buffer.host ? "\n" : " with no host\n");
    }
    _exit(1);
}

static bool one_in(int count) { return random_between(1, count) == 1; }

static int32_t extreme_integer(void) {
    int64_t near = random_between(-40, 40), power = (int64_t)1 << random_between(3, 31);
    int64_t any = random_between(INT32_MIN, INT32_MAX), part = INT32_MAX / random_between(2, 7);
    int64_t size = (int64_t)PICK(0, 1, near, power, power + near, any, part + near, INT32_MAX,
                                 INT32_MIN, INT32_MAX + near, INT32_MAX - llabs(near));
    return (int32_t)(one_in(3) ? -size : size);
}

static void spoil_scalar(struct operand *operand) {
    double value = extreme_integer();
    if (operand->described->type.code == halide_type_float) {
        value = PICK(value, value / 32, 1 / value, -0.0, 1e-42, 3e38, -3e38, INFINITY, NAN);
    }
    set_scalar(operand, value);
}

/* Buffers that change together still suit each other, and so get past the first checks. */
static void change_every_buffer(void) {
    int d = (int)random_between(0, 1 + one_in(4) * 2);
    int32_t shift = one_in(2) ? extreme_integer() : 0, extent = (int32_t)random_between(0, 70);
    bool moves_inputs = !one_in(4);
    FOR_OPERANDS(operand, &call) {
        if (d >= operand->described->dimensions || !(moves_inputs || is_output(operand))) continue;
        halide_dimension_t *dim = &operand->dim[d];
        dim->min = (int32_t)((int64_t)dim->min + shift);
        if (!shift) dim->extent = extent, pack_strides(&call, operand);
        /* The last coordinate is then the largest that there is. */
        if (shift == INT32_MAX && dim->extent > 0) dim->min = INT32_MAX - (dim->extent - 1);
    }
}

static void spoil_shape(struct operand *operand) {
    halide_dimension_t *dim = &operand->dim[random_between(0, operand->described->dimensions - 1)];
    switch (random_between(0, 5)) {
    case 0: dim->min = extreme_integer(); break;
    case 1: dim->extent = extreme_integer(); break;
    case 2: dim->stride = extreme_integer(); break;
    case 3: dim->stride = (int32_t)(dim->stride * (int64_t)PICK(-1, 0, 2, -3)); break;
    case 4:
        dim->extent = (int32_t)PICK(0, 1, 1, 2);
        dim->stride = one_in(2) ? extreme_integer() : dim->stride;
        break;
    default: /* The same few elements, everywhere. */
        for (int d = 0; d < operand->described->dimensions; d++) {
            int32_t first = (int32_t)PICK(0, -(1 << 30), INT32_MIN, 1);
            if (!one_in(4)) operand->dim[d] = (halide_dimension_t){first, INT32_MAX, 0};
        }
    }
}

static void spoil_fields(struct operand *operand) {
    halide_buffer_t *buffer = &operand->buffer;
    switch (random_between(0, 8)) {
    case 0: call.argv[operand - call.operands] = NULL; break;
    case 1: buffer->dim = NULL; break;
    case 2: buffer->dimensions = extreme_integer(); break;
    case 3: buffer->type.code = (uint8_t)random_between(0, 9); break;
    case 4: buffer->type.bits = (uint8_t)extreme_integer(); break;
    case 5: buffer->flags = (uint64_t)extreme_integer(); break;
    case 6:
        buffer->host = NULL;
        buffer->device = (uint64_t)extreme_integer();
        break;
    case 7: /* Misaligned, or aligned and past the end of the address space. */
        if (buffer->type.bits > 8) buffer->host = (uint8_t *)((uintptr_t)buffer->host | 1);
        if (buffer->dimensions > 0 && operand->dim[0].stride > 0 && operand->dim[0].extent > 8) {
            buffer->host = (uint8_t *)(UINTPTR_MAX - 7);
        }
        break;
    default: buffer->host = NULL;
    }
}

static struct operand *any_operand(void) {
    return &call.operands[random_between(0, call.count - 1)];
}

static int run_and_check_messages(void) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MOST_SECONDS}, NULL);
    int code = call.pipeline->run(call.argv);
    CHECK(code <= 0 && took_error(call.pipeline->name) == (code != 0) && live_blocks == 0);
    return code;
}

/* False if a valid call would take long, or need more address space than a test may have. */
static bool give_memory_to(bool outputs) {
    static uint64_t unreachable;
    FOR_OPERANDS(operand, &call) {
        if (is_scalar(operand) || is_output(operand) != outputs) continue;
        double span = span_bytes(operand), count = count_elements(operand);
        bool is_slow = count > MANY_ELEMENTS && (outputs || call.pipeline->scans);
        if (span > (sizeof(void *) == 8 ? 0x1p56 : INT32_MAX)) {
            operand->buffer.host = (uint8_t *)&unreachable;
        } else if (is_slow || !give_memory(operand)) {
            return false;
        }
    }
    return true;
}

static void start_spoilt_call(void) {
    start_call(&call, chosen_pipeline());
    do {
        struct operand *operand = any_operand();
        if (is_scalar(operand)) {
            spoil_scalar(operand);
        } else if (one_in(2)) {
            change_every_buffer();
        } else if (operand->described->dimensions) {
            spoil_shape(operand);
        }
    } while (!one_in(2));
}

static bool is_query(void) {
    FOR_OPERANDS(operand, &call) {
        if (!is_scalar(operand) && !operand->buffer.host) return true;
    }
    return false;
}

/* A float that saturates as a coordinate may then be added to. Where bounds cannot tell whether it
 * does, that overflow goes unreported, and which pixel of the input is read is not defined. */
static bool has_wild_float(void) {
    FOR_OPERANDS(operand, &call) {
        bool is_float = is_scalar(operand) && operand->described->type.code == halide_type_float;
        if (is_float && !(fabs(log10(fabs(operand->scalar.u.f32))) < 6)) return true;
    }
    return false;
}

TEST(spoilt_arguments_give_the_right_result_or_one_message) {
    const int endings[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    for (int i = 0; i < 6; i++) signal(endings[i], print_call_and_exit);
    halide_set_num_threads(1);
    halide_set_custom_malloc(guarded_scratch);
    halide_set_custom_free(free_scratch);
    seed_random(strtoull(getenv("SEED"), NULL, 10));
    int calls = atoi(getenv("CALLS")), right = 0, refused = 0;
    for (int i = 0; i < calls; i++, end_call(&call)) {
        start_spoilt_call();
        /* A bounds query fits the inputs to the outputs, however odd those are. */
        bool has_outputs = give_memory_to(true);
        if (!has_outputs || one_in(3)) run_and_check_messages();
        if (!has_outputs || !give_memory_to(false)) continue;
        struct operand *operand = any_operand();
        if (!is_scalar(operand) && one_in(8)) spoil_fields(operand);
        bool asks = is_query();
        if (run_and_check_messages()) {
            refused++;
        } else if (!asks && !has_wild_float()) {
            right += check_outputs(&call);
        }
    }
    printf("%d right, %d refused\n", right, refused);
    CHECK(right > calls / 20 && refused > calls / 20);
}
