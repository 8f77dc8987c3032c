/* Extern stages for test_externs.py. */
#include <stdatomic.h>
#include <unistd.h>

#include "HalideRuntime.h"

static int32_t *at(halide_buffer_t *buffer, int x) {
    return (int32_t *)buffer->host + (x - buffer->dim[0].min) * buffer->dim[0].stride;
}

/* out[x] = in[x + shift] * 2. A shift of 99 fails. */
int shifted_double(halide_buffer_t *in, int32_t shift, halide_buffer_t *out) {
    if (!in->host) {
        in->dim[0].min = out->dim[0].min + shift;
        in->dim[0].extent = out->dim[0].extent;
    }
    if (!in->host || !out->host) return 0;
    if (shift == 99) return -77;
    for (int x = out->dim[0].min; x < out->dim[0].min + out->dim[0].extent; x++) {
        *at(out, x) = *at(in, x + shift) * 2;
    }
    return 0;
}

/* Writes whether Python answered within ten seconds, which it can only while the GIL is free. */
atomic_int extern_has_started, python_has_answered;

int wait_for_python(halide_buffer_t *out) {
    if (!out->host) return 0;
    extern_has_started = 1;
    for (int i = 0; i < 10000 && !python_has_answered; i++) usleep(1000);
    *at(out, 0) = python_has_answered;
    return 0;
}

int do_nothing(halide_buffer_t *out) { return 0; }
