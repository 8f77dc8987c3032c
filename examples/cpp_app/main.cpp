// Runs five pipelines on a photograph, and saves and times each.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "HalideBuffer.h"
#include "halide_benchmark.h"
#include "halide_image_io.h"

#include "blur.h"
#include "brighten.h"
#include "local_laplacian.h"
#include "sobel.h"
#include "window_compare.h"

using Halide::Runtime::Buffer;
using Halide::Tools::ImageTypeConversion;

namespace {

#ifdef HALIDE_NO_PNG
const std::string colour_suffix = ".ppm", grey_suffix = ".pgm";
#else
const std::string colour_suffix = ".png", grey_suffix = ".png";
#endif

// A pipeline that fails has already printed why.
void check(int error_code) {
    if (error_code != 0) std::exit(1);
}

template <typename Call> void report_time(const char *name, Call call) {
    const double seconds = Halide::Tools::benchmark(5, 1, [&] { check(call()); });
    std::printf("%-16s %8.3f ms\n", name, 1000 * seconds);
}

// Calls a pipeline of one plane on each channel in turn. A slice shares its image's memory.
template <typename T, typename Pipeline>
int each_channel(Buffer<T> &from, Buffer<T> &to, Pipeline pipeline) {
    for (int c = 0; c < from.channels(); c++) {
        Buffer<T> source = from.sliced(2, c), result = to.sliced(2, c);
        if (int error_code = pipeline(source, result)) return error_code;
    }
    return 0;
}

// Repeats a grey image's one channel, and drops any alpha.
Buffer<uint8_t> load_rgb(const std::string &path) {
    Buffer<uint8_t> file = Halide::Tools::load_and_convert_image(path);
    if (file.dimensions() == 2) file.embed(2);
    Buffer<uint8_t> rgb(file.width(), file.height(), 3);
    for (int c = 0; c < 3; c++) {
        rgb.sliced(2, c).copy_from(file.sliced(2, file.channels() < 3 ? 0 : c));
    }
    return rgb;
}

}  // namespace

int main(int argc, char **argv) {
    if (argc != 3) {
        std::fprintf(stderr, "Usage: %s PHOTOGRAPH OUTPUT_FOLDER\n", argv[0]);
        return 2;
    }
    Buffer<uint8_t> photo = load_rgb(argv[1]);
    const int width = photo.width(), height = photo.height();
    const std::filesystem::path folder = argv[2];
    if (std::error_code error; std::filesystem::create_directories(folder, error), error) {
        std::fprintf(stderr, "Cannot make the folder %s: %s\n", argv[2], error.message().c_str());
        return 1;
    }
    auto save = [&](auto &image, const std::string &name) {
        const std::string &suffix = image.dimensions() == 3 ? colour_suffix : grey_suffix;
        Halide::Tools::save_image(image, (folder / (name + suffix)).string());
    };

    Buffer<uint8_t> bright(width, height, 3);
    report_time("brighten", [&] { return brighten(photo, 1.5f, bright); });
    save(bright, "brighten");

    Buffer<float> sharp = ImageTypeConversion::convert_image<float>(photo), soft(width, height, 3);
    report_time("blur", [&] { return each_channel(sharp, soft, blur); });
    Buffer<uint8_t> blurred = ImageTypeConversion::convert_image<uint8_t>(soft);
    save(blurred, "blur");

    // The green channel differs from its blurred copy wherever the photograph is in focus.
    Buffer<uint8_t> green = photo.sliced(2, 1), blurred_green = blurred.sliced(2, 1);
    Buffer<uint32_t> difference(width, height);
    report_time("window_compare", [&] { return window_compare(green, blurred_green, 3, difference); });
    Buffer<uint8_t> focus(width, height);
    focus.for_each_value([](uint8_t &shown, uint32_t sum) { shown = std::min(sum / 2, 255u); },
                         difference);
    save(focus, "window_compare");

    Buffer<uint8_t> edges(width, height);
    report_time("sobel", [&] { return sobel(green, edges); });
    save(edges, "sobel");

    Buffer<uint8_t> detailed(width, height, 3);
    auto enhance = [](auto &source, auto &result) { return local_laplacian(source, 1.0f, result); };
    report_time("local_laplacian", [&] { return each_channel(photo, detailed, enhance); });
    save(detailed, "local_laplacian");

    std::printf("The pictures, %dx%d, are in %s\n", width, height, argv[2]);
}
