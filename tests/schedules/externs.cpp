// Extern stages for test_externs.py.
#include "HalideRuntime.h"

static int32_t &at(halide_buffer_t *buffer, int x, int y) {
    const halide_dimension_t *dim = buffer->dim;
    auto *values = reinterpret_cast<int32_t *>(buffer->host);
    return values[(x - dim[0].min) * dim[0].stride + (y - dim[1].min) * dim[1].stride];
}

// out[x, y] = in[x, y] + in[x, y + gap] + text[1]
int add_rows(halide_buffer_t *in, int64_t gap, const char *text, halide_buffer_t *out) {
    const halide_dimension_t columns = out->dim[0], rows = out->dim[1];
    if (!in->host) {
        in->dim[0] = columns;
        in->dim[1] = rows;
        in->dim[1].extent += gap;
        return 0;
    }
    for (int y = rows.min; y < rows.min + rows.extent; y++) {
        for (int x = columns.min; x < columns.min + columns.extent; x++) {
            at(out, x, y) = at(in, x, y) + at(in, x, y + gap) + text[1];
        }
    }
    return 0;
}

namespace filters {
int add_rows(halide_buffer_t *in, int64_t gap, const char *text, halide_buffer_t *out) {
    return ::add_rows(in, gap, text, out);
}
}  // namespace filters
