/* Calls a pipeline once, with the arguments that emulation.py writes to standard input, and writes
 * back its error code and the memory of each buffer. Every buffer lies against a guard page. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "HalideRuntime.h"

enum { GUARD = 1 << 16 };

int pipeline_argv(void **arguments);

struct argument {
    int64_t scalar;
    halide_buffer_t buffer;
    uint8_t *memory;
    size_t bytes;
};

static void receive(void *memory, size_t bytes) {
    if (fread(memory, 1, bytes, stdin) != bytes) exit(EXIT_FAILURE);
}

static int32_t next(void) {
    int32_t word;
    receive(&word, sizeof word);
    return word;
}

static uint8_t *guarded(size_t bytes, int ends_at_guard) {
    size_t room = (bytes / GUARD + 1) * GUARD;
    uint8_t *memory = mmap(NULL, room + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory + GUARD, room, PROT_READ | PROT_WRITE)) {
        exit(EXIT_FAILURE);
    }
    return memory + GUARD + (ends_at_guard ? room - bytes : 0);
}

/* Returns its entry in argv. */
static void *receive_argument(struct argument *argument) {
    halide_buffer_t *buffer = &argument->buffer;
    buffer->dimensions = next();
    if (buffer->dimensions < 0) {
        receive(&argument->scalar, sizeof argument->scalar);
        return &argument->scalar;
    }
    buffer->type.code = next();
    buffer->type.bits = next();
    buffer->type.lanes = 1;
    buffer->dim = calloc(buffer->dimensions + 1, sizeof *buffer->dim);
    for (int d = 0; d < buffer->dimensions; d++) {
        buffer->dim[d].min = next();
        buffer->dim[d].extent = next();
        buffer->dim[d].stride = next();
    }
    argument->bytes = next();
    argument->memory = guarded(argument->bytes, next());
    buffer->host = argument->memory + next();
    receive(argument->memory, argument->bytes);
    return buffer;
}

static int run_backwards(void *context, halide_task_t task, int min, int extent, uint8_t *closure) {
    int code = 0;
    while (extent-- > 0 && !code) code = task(context, min + extent, closure);
    return code;
}

static void print_nothing(void *context, const char *text) { (void)context, (void)text; }

static void print_error(void *context, const char *text) { (void)context, fputs(text, stderr); }

int main(void) {
    halide_set_custom_print(print_nothing);
    halide_set_error_handler(print_error);
    if (next()) halide_set_custom_do_par_for(run_backwards);
    int count = next();
    struct argument *given = calloc(count, sizeof *given);
    void **arguments = calloc(count, sizeof *arguments);
    for (int i = 0; i < count; i++) arguments[i] = receive_argument(&given[i]);
    int32_t code = pipeline_argv(arguments);
    fwrite(&code, sizeof code, 1, stdout);
    for (int i = 0; i < count; i++) fwrite(given[i].memory, 1, given[i].bytes, stdout);
    return 0;
}
