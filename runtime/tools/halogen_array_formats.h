/* Writes a buffer's elements, unconverted, as .npy, .mat (level 5), .tiff or ImageStack's .tmp.
 *
 * This is C, shared by the runtime's debug_to_file and by halide_image_io.h. In every format
 * dimension 0 varies fastest. Like every target, the code is little-endian. */
#ifndef HALOGEN_ARRAY_FORMATS_H
#define HALOGEN_ARRAY_FORMATS_H

#include <stdio.h>

#include "HalideRuntime.h"

/* How each format names an element type. -1 means that it has no such type. */
struct halogen_array_type {
    uint8_t code, bits;
    char npy[4];
    int8_t tmp, mat_class, mat_data;
};

static const struct halogen_array_type halogen_array_types[] = {
    {halide_type_uint, 8, "|u1", 2, 9, 2},      {halide_type_int, 8, "|i1", 3, 8, 1},
    {halide_type_uint, 16, "<u2", 4, 11, 4},    {halide_type_int, 16, "<i2", 5, 10, 3},
    {halide_type_uint, 32, "<u4", 6, 13, 6},    {halide_type_int, 32, "<i4", 7, 12, 5},
    {halide_type_uint, 64, "<u8", 8, 15, 13},   {halide_type_int, 64, "<i8", 9, 14, 12},
    {halide_type_float, 32, "<f4", 0, 7, 7},    {halide_type_float, 64, "<f8", 1, 6, 9},
    {halide_type_float, 16, "<f2", -1, -1, -1}, {halide_type_uint, 1, "|b1", 2, 9, 2}};

enum { HALOGEN_ARRAY_MAX_DIMENSIONS = 32, HALOGEN_TIFF_MAX_PLANES = 64 };

/* All that precedes the elements. The limits above keep it within its size. */
struct halogen_array_header {
    char bytes[1280];
    size_t size;
};

static inline void halogen_put_integer(struct halogen_array_header *header, uint64_t value,
                                       size_t bytes) {
    memcpy(header->bytes + header->size, &value, bytes);
    header->size += bytes;
}

static inline void halogen_put_text(struct halogen_array_header *header, const char *text) {
    while (*text) header->bytes[header->size++] = *text++;
}

static inline void halogen_put_decimal(struct halogen_array_header *header, uint32_t value) {
    if (value >= 10) halogen_put_decimal(header, value / 10);
    halogen_put_integer(header, '0' + value % 10, 1);
}

static inline void halogen_put_padding(struct halogen_array_header *header, char fill,
                                       size_t unit) {
    while (header->size % unit) header->bytes[header->size++] = fill;
}

/* The product of the extents of the dimensions first <= d < end that the buffer has. */
static inline uint64_t halogen_count_elements(const halide_buffer_t *buffer, int first, int end) {
    uint64_t count = 1;
    for (int d = first; d < end && d < buffer->dimensions; d++) {
        count *= (uint64_t)buffer->dim[d].extent;
    }
    return count;
}

static inline uint64_t halogen_count_bytes(const halide_buffer_t *buffer, int dimensions) {
    return halogen_count_elements(buffer, 0, dimensions) * (uint64_t)((buffer->type.bits + 7) / 8);
}

/* Ignores letter case. `extension` is in lower case and has its dot. */
static inline bool halogen_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    if (!dot) return false;
    for (; *dot && (*dot | 32) == *extension; dot++) extension++;
    return !*dot && !*extension;
}

/* The shape is listed outermost first, so that NumPy's a[y, x] is the buffer's (x, y). */
static inline const char *halogen_npy_header(struct halogen_array_header *header,
                                             const halide_buffer_t *buffer,
                                             const struct halogen_array_type *type) {
    halogen_put_text(header, "\x93NUMPY");
    halogen_put_integer(header, 1, 4); /* version 1.0, and room for the length */
    halogen_put_text(header, "{'descr': '");
    halogen_put_text(header, type->npy);
    halogen_put_text(header, "', 'fortran_order': False, 'shape': (");
    for (int d = buffer->dimensions; d-- > 0;) {
        halogen_put_decimal(header, (uint32_t)buffer->dim[d].extent);
        halogen_put_text(header, ",");
    }
    halogen_put_text(header, ")} ");
    halogen_put_padding(header, ' ', 64);
    header->bytes[header->size - 1] = '\n';
    uint16_t length = (uint16_t)(header->size - 10);
    memcpy(header->bytes + 8, &length, sizeof length);
    return NULL;
}

/* The variable is named after the file, as far as that gives a valid name. */
static inline void halogen_put_mat_name(struct halogen_array_header *header, const char *path) {
    for (const char *c = path; *c; c++) {
        if (*c == '/' || *c == '\\') path = c + 1;
    }
    char name[64] = {0};
    size_t length = 0;
    for (; *path && *path != '.' && length < 62; path++) {
        bool is_letter = (*path | 32) >= 'a' && (*path | 32) <= 'z';
        if (!length && !is_letter) name[length++] = 'v';
        name[length++] = is_letter || (*path >= '0' && *path <= '9') ? *path : '_';
    }
    if (!length) name[length++] = 'v';
    halogen_put_integer(header, 1, 4);
    halogen_put_integer(header, length, 4);
    halogen_put_text(header, name);
    halogen_put_padding(header, 0, 8);
}

static inline const char *halogen_mat_header(struct halogen_array_header *header,
                                             const halide_buffer_t *buffer,
                                             const struct halogen_array_type *type,
                                             const char *path) {
    uint64_t bytes = halogen_count_bytes(buffer, buffer->dimensions);
    if (type->mat_class < 0) return "a .mat file cannot hold this element type; use .npy";
    if (bytes > UINT32_MAX - sizeof header->bytes) return "a .mat file holds under 4 GiB; use .npy";
    int dimensions = buffer->dimensions < 2 ? 2 : buffer->dimensions;
    halogen_put_text(header, "MATLAB 5.0 MAT-file, written by Halogen");
    halogen_put_padding(header, ' ', 124);
    halogen_put_integer(header, 0x0100, 2);
    halogen_put_text(header, "IM");
    /* Each part is a type, a size and data. The matrix holds flags, extents, name and elements. */
    halogen_put_integer(header, 14, 8);
    halogen_put_integer(header, 6, 4);
    halogen_put_integer(header, 8, 4);
    halogen_put_integer(header, (uint64_t)type->mat_class, 8);
    halogen_put_integer(header, 5, 4);
    halogen_put_integer(header, 4 * (uint64_t)dimensions, 4);
    for (int d = 0; d < dimensions; d++) {
        halogen_put_integer(header, halogen_count_elements(buffer, d, d + 1), 4);
    }
    halogen_put_padding(header, 0, 8);
    halogen_put_mat_name(header, path);
    halogen_put_integer(header, (uint64_t)type->mat_data, 4);
    halogen_put_integer(header, bytes, 4);
    uint32_t matrix_bytes = (uint32_t)(header->size - 136 + (bytes + 7) / 8 * 8);
    memcpy(header->bytes + 132, &matrix_bytes, sizeof matrix_bytes);
    return NULL;
}

/* A field of `count` values that start at `value` and rise by `step`. Values that do not fit in the
 * directory go at the end of the header. */
static inline void halogen_put_tiff_field(struct halogen_array_header *header, size_t *field,
                                          unsigned tag, size_t width, uint64_t count,
                                          uint64_t value, uint64_t step) {
    size_t start = header->size;
    for (uint64_t i = 0; i < count; i++) halogen_put_integer(header, value + i * step, width);
    uint32_t entry[3] = {tag | (width == 2 ? 3u : 4u) << 16, (uint32_t)count, (uint32_t)start};
    if (count * width <= 4) {
        entry[2] = 0;
        memcpy(&entry[2], header->bytes + start, (size_t)count * width);
        header->size = start;
    }
    memcpy(header->bytes + *field, entry, sizeof entry);
    *field += sizeof entry;
}

/* Uncompressed, with one strip for each plane. */
static inline const char *halogen_tiff_header(struct halogen_array_header *header,
                                              const halide_buffer_t *buffer) {
    const uint64_t start = sizeof header->bytes, plane = halogen_count_bytes(buffer, 2);
    const uint64_t height = halogen_count_elements(buffer, 1, 2);
    const uint64_t planes = halogen_count_elements(buffer, 2, buffer->dimensions);
    if (!plane || !planes) return "a TIFF file cannot be empty";
    if (planes > HALOGEN_TIFF_MAX_PLANES) return "a TIFF file holds at most 64 planes; use .npy";
    if (plane * planes > UINT32_MAX - start) return "a TIFF file holds under 4 GiB; use .npy";
    const uint64_t colours = planes == 3 || planes == 4 ? 3 : 1, extras = planes - colours;
    const uint64_t fields = extras ? 12 : 11, bits = (buffer->type.bits + 7u) / 8 * 8;
    const int code = buffer->type.code;
    const uint64_t format = code == halide_type_float ? 3 : code == halide_type_int ? 2 : 1;

    halogen_put_text(header, "II");
    halogen_put_integer(header, 42, 2);
    halogen_put_integer(header, 8, 4);
    halogen_put_integer(header, fields, 2);
    size_t field = header->size;
    header->size += 12 * (size_t)fields;
    halogen_put_integer(header, 0, 4);
    halogen_put_tiff_field(header, &field, 256, 4, 1, halogen_count_elements(buffer, 0, 1), 0);
    halogen_put_tiff_field(header, &field, 257, 4, 1, height, 0);
    halogen_put_tiff_field(header, &field, 258, 2, planes, bits, 0);
    halogen_put_tiff_field(header, &field, 259, 2, 1, 1, 0);                    /* no compression */
    halogen_put_tiff_field(header, &field, 262, 2, 1, colours == 3 ? 2 : 1, 0); /* RGB or grey */
    halogen_put_tiff_field(header, &field, 273, 4, planes, start, plane);       /* strip offsets */
    halogen_put_tiff_field(header, &field, 277, 2, 1, planes, 0);
    halogen_put_tiff_field(header, &field, 278, 4, 1, height, 0);             /* rows per strip */
    halogen_put_tiff_field(header, &field, 279, 4, planes, plane, 0);         /* strip sizes */
    halogen_put_tiff_field(header, &field, 284, 2, 1, planes > 1 ? 2 : 1, 0); /* planar */
    if (extras) halogen_put_tiff_field(header, &field, 338, 2, extras, extras == 1 ? 2 : 0, 0);
    halogen_put_tiff_field(header, &field, 339, 2, planes, format, 0);
    halogen_put_padding(header, 0, sizeof header->bytes);
    return NULL;
}

static inline const char *halogen_tmp_header(struct halogen_array_header *header,
                                             const halide_buffer_t *buffer,
                                             const struct halogen_array_type *type) {
    if (type->tmp < 0) return "a .tmp file cannot hold this element type; use .npy";
    if (buffer->dimensions > 4) return "a .tmp file has at most four dimensions; use .npy";
    for (int d = 0; d < 4; d++) {
        halogen_put_integer(header, halogen_count_elements(buffer, d, d + 1), 4);
    }
    halogen_put_integer(header, (uint64_t)type->tmp, 4);
    return NULL;
}

static inline bool halogen_write_elements(FILE *file, const halide_buffer_t *buffer,
                                          const uint8_t *first, int dimensions) {
    const ptrdiff_t bytes = (buffer->type.bits + 7) / 8;
    if (dimensions == 0 || (dimensions == 1 && buffer->dim[0].stride == 1)) {
        size_t size = (size_t)halogen_count_bytes(buffer, dimensions);
        return !size || fwrite(first, size, 1, file) == 1;
    }
    const halide_dimension_t dim = buffer->dim[dimensions - 1];
    for (ptrdiff_t i = 0; i < dim.extent; i++) {
        const uint8_t *slice = first + i * dim.stride * bytes;
        if (!halogen_write_elements(file, buffer, slice, dimensions - 1)) return false;
    }
    return true;
}

/* Returns null, or why it failed. An extension that names no other format gives .tmp. */
static inline const char *halogen_write_array(const char *path, const halide_buffer_t *buffer) {
    const struct halogen_array_type *type = NULL;
    for (size_t i = 0; i < sizeof halogen_array_types / sizeof *halogen_array_types; i++) {
        const struct halogen_array_type *known = &halogen_array_types[i];
        if (known->code == buffer->type.code && known->bits == buffer->type.bits) type = known;
    }
    if (!type) return "no file format holds this element type";
    if (buffer->dimensions > HALOGEN_ARRAY_MAX_DIMENSIONS) return "it has over 32 dimensions";
    const uint64_t bytes = halogen_count_bytes(buffer, buffer->dimensions);
    if (bytes && !buffer->host) return "the buffer has no host memory";

    struct halogen_array_header header;
    header.size = 0;
    const char *problem;
    size_t padding = 0;
    if (halogen_has_extension(path, ".npy")) {
        problem = halogen_npy_header(&header, buffer, type);
    } else if (halogen_has_extension(path, ".mat")) {
        problem = halogen_mat_header(&header, buffer, type, path);
        padding = (size_t)((8 - bytes % 8) % 8);
    } else if (halogen_has_extension(path, ".tiff") || halogen_has_extension(path, ".tif")) {
        problem = halogen_tiff_header(&header, buffer);
    } else {
        problem = halogen_tmp_header(&header, buffer, type);
    }
    if (problem) return problem;

    FILE *file = fopen(path, "wb");
    if (!file) return "the file cannot be created";
    bool written =
        fwrite(header.bytes, header.size, 1, file) == 1 &&
        (!bytes || halogen_write_elements(file, buffer, buffer->host, buffer->dimensions)) &&
        fwrite("\0\0\0\0\0\0\0", 1, padding, file) == padding;
    return fclose(file) == 0 && written ? NULL : "writing failed";
}

#endif
