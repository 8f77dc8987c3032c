/* Runs the three libraries of pipelines.py, and prints each output on a line. */
#include <inttypes.h>
#include <stdio.h>

#include "arithmetic.h"
#include "scalars.h"
#include "smooth.h"

enum { WIDTH = 83, HEIGHT = 70, WORDS = 29, OPERATIONS = 20, SCALARS = 13 };

#define BUFFER(array, code, bits, ...)                                                       \
    (&(halide_buffer_t){.host = (uint8_t *)(array),                                          \
                        .type = {code, bits, 1},                                             \
                        .dimensions = sizeof((halide_dimension_t[]){__VA_ARGS__}) / 16,      \
                        .dim = (halide_dimension_t[]){__VA_ARGS__}})
#define IMAGE(array) BUFFER(array, halide_type_uint, 8, {0, WIDTH, 1, 0}, {0, HEIGHT, WIDTH, 0})

static void print_error(void *context, const char *message) {
    (void)context;
    puts(message);
}

int main(void) {
    static double copies[SCALARS];
    static uint8_t image[WIDTH * HEIGHT], smoothed[WIDTH * HEIGHT];
    static uint32_t words[WORDS];
    static uint64_t results[WORDS * OPERATIONS];
    for (uint32_t i = 0; i < WIDTH * HEIGHT; i++) image[i] = (uint8_t)(i * 2654435761u >> 24);
    for (uint32_t i = 0; i < WORDS; i++) words[i] = i * 2654435761u;

    if (scalars(-8, 0.5f, 200, -((int64_t)1 << 40), -1600, 0.25, 60000, -32, (void *)4096,
                4000000000u, true, (uint64_t)1 << 63, 0x3e00,
                BUFFER(copies, halide_type_float, 64, {0, SCALARS, 1, 0})) ||
        smooth(IMAGE(image), IMAGE(smoothed)) ||
        arithmetic(BUFFER(words, halide_type_uint, 32, {0, WORDS, 1, 0}),
                   BUFFER(results, halide_type_uint, 64, {0, WORDS, 1, 0},
                          {0, OPERATIONS, WORDS, 0}))) {
        return 1;
    }
    for (int i = 0; i < SCALARS; i++) printf("%.2f ", copies[i]);
    puts("");
    for (int i = 0; i < WIDTH * HEIGHT; i++) printf("%d ", smoothed[i]);
    puts("");
    for (int i = 0; i < WORDS * OPERATIONS; i++) printf("%" PRIu64 " ", results[i]);
    puts("");

    halide_set_error_handler(print_error);
    halide_buffer_t *wrong_rows = BUFFER(results, halide_type_uint, 64, {0, WORDS + 1, 1, 0},
                                         {0, OPERATIONS, WORDS + 1, 0});
    printf("%d\n", arithmetic(BUFFER(words, halide_type_uint, 32, {0, WORDS, 1, 0}), wrong_rows));
    return 0;
}
