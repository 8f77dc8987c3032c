// Runs the samples of runtime.md, and makes the mistake whose message it shows.
#include "HalideBuffer.h"
#include "blur.h"

extern "C" int blur_rows(float *in, float *out, int width, int height);

int main() {
#include SAMPLE
    if (!image.data()) return 1;

    float in[] = {0, 9}, out[2];
    if (blur_rows(in, out, 2, 1) != 0 || out[0] < 2.99f || out[0] > 3.01f) return 2;

    Halide::Runtime::Buffer<uint8_t> bytes(640, 480);
    return blur(bytes, output) != halide_error_code_bad_type;
}
