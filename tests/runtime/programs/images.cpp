// Uses halide_image_io.h as a program written for Halide would.
//
//   read FILE                      writes the type, the extents and the planar samples to ./samples
//   save FILE CODE BITS EXTENT...  saves the planar samples in ./samples
//   convert FILE ...               the same, with the samples rescaled for the format
//   view FILE                      saves a flipped crop of an interleaved image
//   typed FILE                     loads a colour image into Buffers of fixed types
//   rescale                        prints conversions between all types
//   damage FILE                    loads many damaged copies, and prints how many were accepted
#include <cstdio>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "HalideBuffer.h"
#include "halide_image_io.h"

using Halide::Runtime::Buffer;
using namespace Halide::Tools;

static void write_samples(const char *path) {
    Buffer<> image;
    load<Buffer<>, Internal::CheckFail>(path, &image);
    std::ofstream out("samples", std::ios::binary);
    out << int(image.type().code) << ' ' << int(image.type().bits) << ' ' << image.host_dirty();
    for (int d = 0; d < image.dimensions(); d++) out << ' ' << image.extent(d);
    out << '\n';
    out.write(static_cast<char *>(image.data()), std::streamsize(image.size_in_bytes()));
}

static Buffer<> read_samples(char **words) {
    const halide_type_t type(halide_type_code_t(std::stoi(words[0])), uint8_t(std::stoi(words[1])));
    std::vector<int> extents;
    for (words += 2; *words; words++) extents.push_back(std::stoi(*words));
    Buffer<> image(type, extents);
    std::ifstream("samples", std::ios::binary)
        .read(static_cast<char *>(image.data()), std::streamsize(image.size_in_bytes()));
    return image;
}

static void save_view(const char *path) {
    Buffer<uint8_t> whole = Buffer<uint8_t>::make_interleaved(8, 6, 3);
    whole.fill([](int x, int y, int c) { return x + 10 * y + 100 * c; });
    const halide_dimension_t shape[] = {{-2, 4, 3}, {5, 3, -24}, {0, 3, 1}};
    Buffer<const uint8_t> view(&whole(1, 4, 0), 3, shape);
    save_image(view, path);
}

static void load_typed(const char *path) {
    Buffer<uint8_t, 3> bytes = load_image(path);
    Buffer<uint16_t> words = load_and_convert_image(path);
    Buffer<float, 3> floats;
    const bool loads_unconverted = load(path, &floats);
    floats = load_and_convert_image(path);
    std::printf("%d %d %.5f %d\n", bytes(1, 0, 2), words(1, 0, 2), floats(1, 0, 2),
                loads_unconverted);
}

static void print_conversions() {
    const int types[][2] = {{1, 1},  {1, 8},  {1, 16}, {1, 32}, {1, 64}, {0, 8},
                            {0, 16}, {0, 32}, {0, 64}, {2, 32}, {2, 64}};
    const auto as = [](const Buffer<> &image, const int *type) {
        const halide_type_t wanted{halide_type_code_t(type[0]), uint8_t(type[1])};
        return ImageTypeConversion::convert_image(image, wanted);
    };
    double fractions[] = {0, 0.001, 0.25, 0.3, 0.5, 0.75, 0.999, 1};
    for (const int *from : types) {
        for (const int *to : types) {
            const Buffer<> result = as(as(Buffer<double>(fractions), from), to);
            std::printf("%d/%d to %d/%d:", from[0], from[1], to[0], to[1]);
            for (int x = 0; x < result.width(); x++) {
                unsigned long long bits = 0;
                memcpy(&bits, result.raw_buffer()->address_of(&x), size_t(result.type().bytes()));
                std::printf(" %llx", bits);
            }
            std::printf("\n");
        }
    }
}

static void load_damaged(const std::string &path) {
    std::ifstream in(path, std::ios::binary);
    const std::string whole(std::istreambuf_iterator<char>(in), {});
    std::mt19937 engine(1);
    int accepted[2] = {};
    for (size_t round = 0; round < 400; round++) {
        const bool is_cut = round < 100;
        std::string file = whole.substr(0, is_cut ? whole.size() * round / 110 : whole.size());
        for (int i = 0; i < 2 && !is_cut; i++) file[engine() % 200 % file.size()] = char(engine());
        std::ofstream(path, std::ios::binary) << file;
        Buffer<> image;
        accepted[is_cut] += load(path, &image);
    }
    std::printf("%d cut %d changed\n", accepted[1], accepted[0]);
}

int main(int, char **words) {
    const std::string command = words[1];
    if (command == "read") write_samples(words[2]);
    if (command == "view") save_view(words[2]);
    if (command == "typed") load_typed(words[2]);
    if (command == "rescale") print_conversions();
    if (command == "damage") load_damaged(words[2]);
    if (command == "save" || command == "convert") {
        Buffer<> image = read_samples(words + 3);
        command == "save" ? save_image(image, words[2]) : convert_and_save_image(image, words[2]);
    }
}
