// Reads and writes PGM, PPM, PNG and JPEG for halide_image_io.h.
//
// Each function returns an empty string, or the reason why it failed. An image has the dimensions
// x, y and, unless it is grey, channel.
#ifndef HALOGEN_IMAGE_CODECS_H
#define HALOGEN_IMAGE_CODECS_H

#include <cctype>
#include <csetjmp>
#include <cstdio>
#include <string>
#include <vector>

#ifndef HALIDE_NO_PNG
#include <png.h>
#endif
#ifndef HALIDE_NO_JPEG
#include <jpeglib.h>
// This one needs the one above.
#include <jerror.h>
#endif

#include "HalideBuffer.h"

namespace Halide {
namespace Tools {
namespace Detail {

using Image = Runtime::Buffer<void>;
using ConstImage = Runtime::Buffer<const void>;
using Bytes = std::vector<uint8_t>;

// Rows of interleaved samples, the more significant byte first, as all these formats have them.
struct Raster {
    int width = 0, height = 0, channels = 0, bits = 0;
    Bytes samples;

    Raster() = default;
    explicit Raster(const ConstImage &image)
        : width(image.width()),
          height(image.height()),
          channels(image.channels()),
          bits(image.type().bits),
          samples(row_bytes() * size_t(height)) {
        ConstImage source = image;
        if (source.dimensions() == 2) source.add_dimension();
        Image target = view();
        target.set_min(source.min(0), source.min(1), source.min(2));
        target.copy_from(source);
        swap_bytes();
    }

    size_t row_bytes() const { return size_t(width) * size_t(channels * bits / 8); }
    uint8_t *row(size_t y) { return samples.data() + y * row_bytes(); }

    // A few bytes of header can claim any size, so this is the limit of a Buffer's 32-bit strides.
    bool has_usable_size() const {
        return width > 0 && height > 0 && double(width) * height * channels <= INT32_MAX;
    }

    Image take_image() {
        swap_bytes();
        Image image = view().copy_to_planar();
        if (channels == 1) image.slice(2);
        return image;
    }

private:
    Image view() {
        const halide_type_t type(halide_type_uint, uint8_t(bits));
        return Image::make_interleaved(type, samples.data(), width, height, channels);
    }

    void swap_bytes() {
        for (size_t i = 0; bits == 16 && i < samples.size(); i += 2) {
            std::swap(samples[i], samples[i + 1]);
        }
    }
};

constexpr const char *unusable_size = "the image is empty, or has over 2^31 samples";
constexpr const char *cut_short = "the file is cut short";

// ---- PGM and PPM

// Skips white space and comments, and returns -1 if no number follows.
inline int read_pnm_number(const Bytes &file, size_t &at) {
    for (bool in_comment = false; at < file.size(); at++) {
        in_comment = file[at] == '#' || (in_comment && file[at] != '\n' && file[at] != '\r');
        if (!in_comment && !std::isspace(file[at])) break;
    }
    int64_t number = -1;
    for (; at < file.size() && std::isdigit(file[at]); at++) {
        number = (number < 0 ? 0 : 10 * number) + (file[at] - '0');
        if (number > INT32_MAX) return -1;
    }
    return int(number);
}

inline std::string decode_pnm(const Bytes &file, Image &image) {
    if (file.size() < 2 || file[0] != 'P' || (file[1] != '5' && file[1] != '6')) {
        return "it is not a binary PGM or PPM file (P5 or P6)";
    }
    size_t at = 2;
    Raster raster;
    raster.channels = file[1] == '5' ? 1 : 3;
    raster.width = read_pnm_number(file, at);
    raster.height = read_pnm_number(file, at);
    const int white = read_pnm_number(file, at);
    if (white < 1 || white > 65535 || at++ == file.size()) return "its header is invalid";
    if (!raster.has_usable_size()) return unusable_size;
    raster.bits = white < 256 ? 8 : 16;
    const uint64_t bytes = uint64_t(raster.row_bytes()) * uint64_t(raster.height);
    // A header typed with CRLF has one byte more than the format allows.
    if (file[at - 1] == '\r' && file.size() - at == bytes + 1 && file[at] == '\n') at++;
    if (file.size() - at < bytes) return cut_short;
    raster.samples.assign(file.data() + at, file.data() + at + bytes);
    image = raster.take_image();

    const uint32_t top = (1u << raster.bits) - 1, limit = uint32_t(white);
    const auto stretch = [&](auto &sample) {
        const uint32_t value = sample < limit ? (sample * top + limit / 2) / limit : top;
        sample = std::remove_reference_t<decltype(sample)>(value);
    };
    if (limit < 255) image.as<uint8_t>().for_each_value(stretch);
    if (limit > 255 && limit < 65535) image.as<uint16_t>().for_each_value(stretch);
    return "";
}

inline std::string encode_pnm(Raster &raster, std::FILE *file) {
    std::fprintf(file, "P%d\n%d %d\n%d\n", raster.channels == 1 ? 5 : 6, raster.width,
                 raster.height, (1 << raster.bits) - 1);
    std::fwrite(raster.samples.data(), 1, raster.samples.size(), file);
    return "";
}

// libpng and libjpeg report errors by longjmp. So their state lives in an object that outlives the
// jump, and `steps` makes nothing that needs a destructor.
struct Codec {
    std::jmp_buf on_error;
    std::string problem;

    template <typename Steps>
    std::string attempt(const Steps &steps) {
        if (!setjmp(on_error)) steps();
        return problem;
    }

    [[noreturn]] void fail(const char *why) {
        problem = why;
        std::longjmp(on_error, 1);
    }
};

// ---- PNG

#ifndef HALIDE_NO_PNG
inline void on_png_error(png_structp png, const char *why) {
    static_cast<Codec *>(png_get_error_ptr(png))->fail(why);
}

inline void ignore_png_warning(png_structp, const char *) {}

// A palette becomes RGB, transparency becomes alpha, and samples under 8 bits are stretched.
inline std::string decode_png(const Bytes &file, Image &image) {
    struct Source {
        const uint8_t *next;
        size_t left;
    } source = {file.data(), file.size()};
    Codec codec;
    Raster raster;
    png_structp png = nullptr;
    png_infop info = nullptr;
    const std::string problem = codec.attempt([&] {
        png =
            png_create_read_struct(PNG_LIBPNG_VER_STRING, &codec, on_png_error, ignore_png_warning);
        if (!png || !(info = png_create_info_struct(png))) codec.fail("libpng did not start");
        png_set_read_fn(png, &source, [](png_structp reader, png_bytep out, size_t bytes) {
            Source &in = *static_cast<Source *>(png_get_io_ptr(reader));
            if (bytes > in.left) png_error(reader, cut_short);
            std::memcpy(out, in.next, bytes);
            in = {in.next + bytes, in.left - bytes};
        });
        png_read_info(png, info);
        png_set_expand(png);
        const int passes = png_set_interlace_handling(png);
        png_read_update_info(png, info);
        raster.width = int(png_get_image_width(png, info));
        raster.height = int(png_get_image_height(png, info));
        raster.channels = png_get_channels(png, info);
        raster.bits = png_get_bit_depth(png, info);
        if (!raster.has_usable_size()) codec.fail(unusable_size);
        raster.samples.resize(raster.row_bytes() * size_t(raster.height));
        for (int pass = 0; pass < passes; pass++) {
            for (int y = 0; y < raster.height; y++)
                png_read_row(png, raster.row(size_t(y)), nullptr);
        }
    });
    png_destroy_read_struct(&png, &info, nullptr);
    if (problem.empty()) image = raster.take_image();
    return problem;
}

inline std::string encode_png(Raster &raster, std::FILE *file) {
    const int kinds[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                         PNG_COLOR_TYPE_RGB_ALPHA};
    Codec codec;
    png_structp png = nullptr;
    png_infop info = nullptr;
    const std::string problem = codec.attempt([&] {
        png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &codec, on_png_error,
                                      ignore_png_warning);
        if (!png || !(info = png_create_info_struct(png))) codec.fail("libpng did not start");
        png_init_io(png, file);
        png_set_IHDR(png, info, png_uint_32(raster.width), png_uint_32(raster.height), raster.bits,
                     kinds[raster.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                     PNG_FILTER_TYPE_DEFAULT);
        png_write_info(png, info);
        for (int y = 0; y < raster.height; y++) png_write_row(png, raster.row(size_t(y)));
        png_write_end(png, nullptr);
    });
    png_destroy_write_struct(&png, &info);
    return problem;
}
#endif

// ---- JPEG

#ifndef HALIDE_NO_JPEG
// libjpeg only warns when data is missing, and makes up the pixels. Here that is an error.
template <typename State>
void route_jpeg_errors(State &state, jpeg_error_mgr &errors, Codec &codec) {
    state.err = jpeg_std_error(&errors);
    state.client_data = &codec;
    errors.error_exit = [](j_common_ptr failed) {
        char why[JMSG_LENGTH_MAX];
        failed->err->format_message(failed, why);
        static_cast<Codec *>(failed->client_data)->fail(why);
    };
    errors.emit_message = [](j_common_ptr speaker, int level) {
        const int code = speaker->err->msg_code;
        const bool loses_pixels = code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER;
        if (level < 0 && loses_pixels) speaker->err->error_exit(speaker);
    };
}

inline std::string decode_jpeg(const Bytes &file, Image &image) {
    Codec codec;
    Raster raster;
    jpeg_error_mgr errors;
    jpeg_decompress_struct state = {};
    route_jpeg_errors(state, errors, codec);
    const std::string problem = codec.attempt([&] {
        jpeg_create_decompress(&state);
        jpeg_mem_src(&state, const_cast<uint8_t *>(file.data()), (unsigned long)file.size());
        jpeg_read_header(&state, TRUE);
        if (state.out_color_space == JCS_CMYK) codec.fail("it is CMYK; convert it to RGB");
        raster.width = int(state.image_width);
        raster.height = int(state.image_height);
        raster.channels = state.num_components;
        raster.bits = 8;
        if (!raster.has_usable_size()) codec.fail(unusable_size);
        jpeg_start_decompress(&state);
        raster.samples.resize(raster.row_bytes() * size_t(raster.height));
        while (state.output_scanline < state.output_height) {
            uint8_t *row = raster.row(state.output_scanline);
            jpeg_read_scanlines(&state, &row, 1);
        }
    });
    jpeg_destroy_decompress(&state);
    if (problem.empty()) image = raster.take_image();
    return problem;
}

inline std::string encode_jpeg(Raster &raster, std::FILE *file) {
    Codec codec;
    jpeg_error_mgr errors;
    jpeg_compress_struct state = {};
    route_jpeg_errors(state, errors, codec);
    const std::string problem = codec.attempt([&] {
        jpeg_create_compress(&state);
        jpeg_stdio_dest(&state, file);
        state.image_width = JDIMENSION(raster.width);
        state.image_height = JDIMENSION(raster.height);
        state.input_components = raster.channels;
        state.in_color_space = raster.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
        jpeg_set_defaults(&state);
        jpeg_set_quality(&state, 99, TRUE);
        jpeg_start_compress(&state, TRUE);
        while (state.next_scanline < state.image_height) {
            uint8_t *row = raster.row(state.next_scanline);
            jpeg_write_scanlines(&state, &row, 1);
        }
        jpeg_finish_compress(&state);
    });
    jpeg_destroy_compress(&state);
    return problem;
}
#endif

} // namespace Detail
} // namespace Tools
} // namespace Halide

#endif
