/* An extern stage: out(x, y) = in(x, y + shift), by way of memory from halide_malloc. */
#include <string.h>

#include "HalideRuntime.h"

static int32_t *element(const halide_buffer_t *buffer, int64_t x, int64_t y) {
    const halide_dimension_t *dim = buffer->dim;
    return (int32_t *)buffer->host + (x - dim[0].min) + (y - dim[1].min) * dim[1].stride;
}

int shift_rows(halide_buffer_t *in, int32_t shift, halide_buffer_t *out) {
    halide_dimension_t across = out->dim[0], down = out->dim[1];
    if (!in->host) {
        in->dim[0] = across;
        in->dim[1] = down;
        bool overflows = __builtin_add_overflow(down.min, shift, &in->dim[1].min);
        return overflows ? halide_error_code_generic_error : 0;
    }
    size_t bytes = sizeof(int32_t) * (size_t)across.extent;
    void *row = halide_malloc(NULL, bytes);
    if (!row) return halide_error_code_out_of_memory;
    for (int64_t y = down.min; y < (int64_t)down.min + down.extent; y++) {
        memcpy(row, element(in, across.min, y + shift), bytes);
        memcpy(element(out, across.min, y), row, bytes);
    }
    halide_free(NULL, row);
    return 0;
}
