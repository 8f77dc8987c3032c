// Does with a Buffer what its argument names. All but "order" and "threads" must end the program.
#define HALIDE_RUNTIME_BUFFER_CHECK_INDICES 1
#include <string>
#include <thread>

#include "HalideBuffer.h"

using Halide::Runtime::Buffer;

int main(int, char **words) {
    const std::string name = words[1];
    Buffer<int> image(4, 3, 2);
    image.fill(0);
    Buffer<> untyped(image);
    if (name == "negative") Buffer<int>(4, -1);
    if (name == "stride") Buffer<int>(1 << 16, 1 << 16, 2);
    if (name == "memory") image.allocate([](size_t) -> void * { return nullptr; });
    if (name == "type") untyped.as<float>();
    if (name == "dimensions") untyped.as<int, 2>();
    if (name == "dimension") image.dim(3);
    if (name == "coordinate") image(4, 0, 0) = 1;
    if (name == "crop") image.crop(0, 2, 3);
    if (name == "shapes") image.for_each_value([](int, int) {}, image.cropped(0, 0, 2));
    if (name == "stale") image.raw_buffer()->flags = halide_buffer_flag_device_dirty, image(0) = 1;
    if (name == "order") {
        const Buffer<int> copy = image.transposed(0, 2).transposed(0, 1).copy();
        std::printf("%d %d %d\n", copy.stride(0), copy.stride(1), copy.stride(2));
    }
    if (name == "threads") {
        const auto write_row = [&](int y) {
            for (int x = 0; x < 4; x++) image(x, y, 0) = image.sliced(1, y)(x, 1) + y;
        };
        std::thread first(write_row, 1), second(write_row, 2);
        first.join(), second.join();
        std::printf("%d %d\n", image(3, 1, 0), image(3, 2, 0));
    }
}
