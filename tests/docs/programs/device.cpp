// Declares what the sample of cuda.md uses.
#include "HalideBuffer.h"
#include "HalideRuntimeCuda.h"
#include "blur.h"

int main() {
    Halide::Runtime::Buffer<float> image(8, 8), result(8, 8), softer(8, 8);
#include SAMPLE
}
