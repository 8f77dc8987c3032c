/* Calls a pipeline once, with the arguments that emulated.py writes to standard input, and writes
 * back the memory of each buffer. Every buffer lies against a guard page. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "HalideRuntime.h"

enum { MOST_ARGUMENTS = 64, MOST_DIMENSIONS = 8, GUARD = 1 << 16 };

int pipeline_argv(void **arguments);

static int32_t next(void) {
    int32_t word;
    if (fread(&word, sizeof word, 1, stdin) != 1) abort();
    return word;
}

static uint8_t *guarded(size_t bytes, int ends_at_guard) {
    size_t room = (bytes / GUARD + 1) * GUARD;
    uint8_t *memory = mmap(NULL, room + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory + GUARD, room, PROT_READ | PROT_WRITE)) abort();
    return memory + GUARD + (ends_at_guard ? room - bytes : 0);
}

static struct {
    int32_t scalar;
    halide_buffer_t buffer;
    halide_dimension_t dims[MOST_DIMENSIONS];
    uint8_t *memory;
    size_t bytes;
} given[MOST_ARGUMENTS];

int main(void) {
    FILE *results = fdopen(dup(1), "wb");
    if (!freopen("/dev/null", "w", stdout)) abort(); /* Traces go there. */
    void *arguments[MOST_ARGUMENTS];
    int count = next();
    if (count > MOST_ARGUMENTS) abort();
    for (int i = 0; i < count; i++) {
        halide_buffer_t *buffer = &given[i].buffer;
        buffer->dimensions = next();
        if (buffer->dimensions < 0) {
            given[i].scalar = next();
            arguments[i] = &given[i].scalar;
            continue;
        }
        buffer->type.code = next();
        buffer->type.bits = next();
        buffer->type.lanes = 1;
        buffer->dim = given[i].dims;
        for (int d = 0; d < buffer->dimensions; d++) {
            buffer->dim[d].min = next();
            buffer->dim[d].extent = next();
            buffer->dim[d].stride = next();
        }
        given[i].bytes = next();
        given[i].memory = guarded(given[i].bytes, next());
        buffer->host = given[i].memory + next();
        if (fread(given[i].memory, 1, given[i].bytes, stdin) != given[i].bytes) abort();
        arguments[i] = buffer;
    }
    int code = pipeline_argv(arguments);
    for (int i = 0; i < count; i++) fwrite(given[i].memory, 1, given[i].bytes, results);
    return -code;
}
