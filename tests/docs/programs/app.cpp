// The program that the manual's build commands assume.
#include "HalideRuntime.h"
#include "blur.h"

int main() {
    float in[] = {3}, out[] = {0};
    halide_dimension_t shape[] = {{0, 1, 1}, {0, 1, 1}};
    halide_buffer_t image = {};
    image.type = halide_type_of<float>();
    image.dimensions = 2;
    image.dim = shape;
    halide_buffer_t output = image;
    image.host = (uint8_t *)in;
    output.host = (uint8_t *)out;
    return blur(&image, &output) != 0 || out[0] < 2.99f || out[0] > 3.01f;
}
