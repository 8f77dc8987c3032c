/* Compiled with the library's header included and RAMP defined as its function. */
#include <stdio.h>

int main(void) {
    int32_t values[20] = {0};
    halide_dimension_t shape = {.extent = 20, .stride = 1};
    halide_buffer_t output = {
        .host = (uint8_t *)values, .type = {halide_type_int, 32, 1}, .dimensions = 1, .dim = &shape};
    if (RAMP(&output)) return 1;
    printf("%d\n", (int)values[3]);
    return 0;
}
