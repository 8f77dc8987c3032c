// Loads and saves Buffers, with the interface and the include guard of Halide 21's header.
//
// The extension chooses the format: .png, .jpg, .pgm, .ppm, .npy, .mat, .tmp, or .tiff (saving
// only). Link libpng and libjpeg, or define HALIDE_NO_PNG and HALIDE_NO_JPEG to do without them.
#ifndef HALIDE_IMAGE_IO_H
#define HALIDE_IMAGE_IO_H

#include <cerrno>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "halogen_array_readers.h"

namespace Halide {
namespace Tools {

// A kind of Buffer that a file format holds as it is.
struct FormatInfo {
    halide_type_t type;
    int dimensions;

    bool operator<(const FormatInfo &other) const {
        return std::tie(type, dimensions) < std::tie(other.type, other.dimensions);
    }
};

// What load and save do about a failure. It is a template argument of both.
namespace Internal {

using CheckFunc = bool (*)(bool condition, const char *message);

inline bool CheckReturn(bool condition, const char *) { return condition; }

inline bool CheckFail(bool condition, const char *message) {
    if (condition) return true;
    std::fprintf(stderr, "%s\n", message);
    std::exit(1);
}

template <typename T>
constexpr bool is_half = halide_type_of<T>() == halide_type_t(halide_type_float, 16);

// Converts one sample. An integer's range, read as unsigned, stands for 0 to 1. Floats outside that
// range saturate, and NaN becomes 0. A bool is the number 0 or 1.
template <typename To, typename From>
To convert(const From &sample) {
    constexpr bool from_float = std::is_floating_point_v<From>;
    constexpr bool to_float = std::is_floating_point_v<To>;
    if constexpr (is_half<From>) {
        return convert<To>(float(sample));
    } else if constexpr (is_half<To>) {
        return To(convert<float>(sample));
    } else if constexpr (std::is_same_v<To, bool> || std::is_same_v<From, bool> ||
                         (from_float && to_float)) {
        return To(sample);
    } else if constexpr (from_float && sizeof(To) == 8) {
        return convert<To>(convert<uint32_t>(sample));
    } else if constexpr (from_float) {
        using Wide = std::conditional_t<sizeof(To) == 4, double, From>;
        const Wide top = Wide(std::make_unsigned_t<To>(-1));
        return To(std::llround(sample > 1 ? top : sample > 0 ? sample * top : 0));
    } else {
        constexpr uint64_t from_top = std::make_unsigned_t<From>(-1);
        const uint64_t value = std::make_unsigned_t<From>(sample);
        if constexpr (to_float) {
            using Wide = std::conditional_t<sizeof(From) >= 4, double, To>;
            return To(Wide(value) / Wide(from_top));
        } else if constexpr (sizeof(To) >= sizeof(From)) {
            return To(value * (std::make_unsigned_t<To>(-1) / from_top));
        } else if constexpr (sizeof(To) > 1) {
            return To(value >> 8 * (sizeof(From) - sizeof(To)));
        } else if constexpr (sizeof(From) == 8) {
            return convert<To>(uint32_t(value >> 32));
        } else {
            return To((value + from_top / 255 / 2) / (from_top / 255));
        }
    }
}

} // namespace Internal

namespace Detail {

template <typename... Types>
struct TypeList {
    // Calls f with a value of the type that `type` names, and says whether it is in the list.
    template <typename Fn>
    static bool dispatch(halide_type_t type, const Fn &f) {
        return ((type == halide_type_of<Types>() && (f(Types()), true)) || ...);
    }
};
using SampleTypes = TypeList<bool, uint8_t, uint16_t, uint32_t, uint64_t, int8_t, int16_t, int32_t,
#ifdef HALIDE_CPP_COMPILER_HAS_FLOAT16
                             _Float16,
#endif
                             int64_t, float, double>;

inline std::string describe(halide_type_t type, int dimensions) {
    const char *kinds[] = {"int", "uint", "float", "handle", "bfloat"};
    return std::to_string(dimensions) + "-dimensional " + kinds[type.code % 5] +
           std::to_string(type.bits);
}

// Each pair of types costs the C++ compiler time. So `Targets` lists only those that `type` can be,
// and the work for a pair is one plain loop.
template <typename Targets>
std::string convert_samples(const ConstImage &source, halide_type_t type, Image &result) {
    const Image dense = source.copy();
    Image target(type, nullptr, dense.dimensions(), dense.raw_buffer()->dim);
    target.allocate();
    target.set_host_dirty();
    const size_t count = dense.number_of_elements();
    bool is_known = false;
    Targets::dispatch(type, [&](auto to_example) {
        is_known = SampleTypes::dispatch(dense.type(), [&](auto from_example) {
            using To = decltype(to_example);
            const auto *from = static_cast<const decltype(from_example) *>(dense.data());
            To *to = static_cast<To *>(target.data());
            for (size_t i = 0; i < count; i++) to[i] = Internal::convert<To>(from[i]);
        });
    });
    if (is_known) return result = target, "";
    return "a " + describe(dense.type(), dense.dimensions()) + " image cannot be converted to a " +
           describe(type, dense.dimensions()) + " one";
}

template <typename Targets>
Image converted(const ConstImage &source, halide_type_t type) {
    Image result;
    const std::string problem = convert_samples<Targets>(source, type, result);
    Internal::CheckFail(problem.empty(), ("convert_image: " + problem + ".").c_str());
    return result;
}

struct Format {
    std::vector<const char *> extensions;
    std::string (*decode)(const Bytes &, Image &);
    std::string (*encode)(Raster &, std::FILE *); // null for an array, which takes any channels
    std::set<int> channels;
    int widest_sample;
    const char *missing; // why it cannot be used at all
};

inline const Format *find_format(const std::string &path) {
    static const auto refuse_tiff = [](const Bytes &, Image &) {
        return std::string("TIFF can be saved but not loaded; convert it to PNG or .npy");
    };
    static const Format formats[] = {
        {{".pgm"}, decode_pnm, encode_pnm, {1}, 16, nullptr},
        {{".ppm"}, decode_pnm, encode_pnm, {3}, 16, nullptr},
#ifdef HALIDE_NO_PNG
        {{".png"}, nullptr, nullptr, {}, 0, "PNG needs libpng, and HALIDE_NO_PNG is defined"},
#else
        {{".png"}, decode_png, encode_png, {1, 2, 3, 4}, 16, nullptr},
#endif
#ifdef HALIDE_NO_JPEG
        {{".jpg", ".jpeg"},
         nullptr,
         nullptr,
         {},
         0,
         "JPEG needs libjpeg, and HALIDE_NO_JPEG is defined"},
#else
        {{".jpg", ".jpeg"}, decode_jpeg, encode_jpeg, {1, 3}, 8, nullptr},
#endif
        {{".npy"}, decode_npy, nullptr, {}, 64, nullptr},
        {{".mat"}, decode_mat, nullptr, {}, 64, nullptr},
        {{".tmp"}, decode_tmp, nullptr, {}, 64, nullptr},
        {{".tiff", ".tif"}, refuse_tiff, nullptr, {}, 64, nullptr},
    };
    for (const Format &format : formats) {
        for (const char *extension : format.extensions) {
            if (halogen_has_extension(path.c_str(), extension)) return &format;
        }
    }
    return nullptr;
}

inline const char *format_problem(const Format *format) {
    return format ? format->missing
                  : "the extension must be .png, .jpg, .pgm, .ppm, .npy, .mat, .tmp or .tiff";
}

// For a picture format, the unsigned type closest to `type`. Arrays keep theirs.
inline halide_type_t saved_type(const Format &format, halide_type_t type) {
    if (!format.encode) return type;
    return {halide_type_uint, uint8_t(type.bits > 8 ? format.widest_sample : 8)};
}

inline std::string read_image(const std::string &path, Image &image) {
    const Format *format = find_format(path);
    if (const char *problem = format_problem(format)) return problem;
    std::FILE *file = std::fopen(path.c_str(), "rb");
    if (!file) return std::strerror(errno);
    Bytes contents, chunk(1 << 16);
    while (const size_t bytes = std::fread(chunk.data(), 1, chunk.size(), file)) {
        contents.insert(contents.end(), chunk.data(), chunk.data() + bytes);
    }
    const int error = std::ferror(file) ? errno : 0;
    std::fclose(file);
    if (error) return std::strerror(error);
    const std::string problem = format->decode(contents, image);
    image.set_host_dirty();
    return problem;
}

inline std::string write_picture(const Format &format, const ConstImage &image,
                                 const std::string &path) {
    if (image.type() != saved_type(format, image.type())) {
        return "the format cannot hold a " + describe(image.type(), image.dimensions()) +
               " image; use convert_and_save_image";
    }
    if (image.dimensions() != 2 && image.dimensions() != 3)
        return "a picture has 2 or 3 dimensions";
    if (!format.channels.count(image.channels())) {
        return "the format cannot hold " + std::to_string(image.channels()) + " channels";
    }
    if (!image.number_of_elements()) return "the image is empty";
    Raster raster(image);
    std::FILE *file = std::fopen(path.c_str(), "wb");
    if (!file) return std::strerror(errno);
    const std::string problem = format.encode(raster, file);
    const bool failed = std::ferror(file);
    return std::fclose(file) || failed ? std::strerror(errno) : problem;
}

template <typename ImageType>
std::string write_image(ImageType &source, const std::string &path, bool may_convert) {
    const Format *format = find_format(path);
    if (const char *problem = format_problem(format)) return problem;
    if constexpr (!std::is_const_v<ImageType>) source.copy_to_host();
    if (source.device_dirty()) return "its data is on a device; call copy_to_host first";
    if (!source.data() && source.number_of_elements()) return "the buffer has no host memory";
    ConstImage image = source;
    const halide_type_t type = saved_type(*format, image.type());
    if (may_convert && type != image.type()) {
        Image rescaled;
        const auto problem = convert_samples<TypeList<uint8_t, uint16_t>>(image, type, rescaled);
        if (!problem.empty()) return problem;
        image = rescaled;
    }
    if (format->encode) return write_picture(*format, image, path);
    const char *problem = halogen_write_array(path.c_str(), image.raw_buffer());
    return problem ? problem : "";
}

// A file may lack dimensions of extent 1 that the Buffer type has, or have extra ones.
template <typename ImageType>
std::string load_into(ImageType &target, const std::string &path, bool may_convert) {
    Image image;
    const std::string problem = read_image(path, image);
    if (!problem.empty()) return problem;
    if constexpr (ImageType::has_static_dimensions) {
        const int wanted = ImageType::static_dimensions();
        while (image.dimensions() < wanted) image.add_dimension();
        while (image.dimensions() > wanted && image.extent(image.dimensions() - 1) == 1) {
            image.slice(image.dimensions() - 1);
        }
        if (image.dimensions() != wanted) {
            return "it has " + std::to_string(image.dimensions()) +
                   " dimensions, but the Buffer has " + std::to_string(wanted);
        }
    }
    if constexpr (ImageType::has_static_halide_type) {
        const halide_type_t wanted = ImageType::static_halide_type();
        if (image.type() != wanted && !may_convert) {
            return "it holds a " + describe(image.type(), image.dimensions()) + " image, not a " +
                   describe(wanted, image.dimensions()) + " one; use load_and_convert_image";
        }
        if (image.type() != wanted) {
            using Wanted = TypeList<std::remove_const_t<typename ImageType::ElemType>>;
            const std::string refusal = convert_samples<Wanted>(image, wanted, image);
            if (!refusal.empty()) return refusal;
        }
    }
    target = std::move(image);
    return "";
}

inline bool report(Internal::CheckFunc check, const char *verb, const std::string &path,
                   const std::string &problem) {
    if (problem.empty()) return true;
    return check(false,
                 (std::string("Cannot ") + verb + " " + path + ": " + problem + ".").c_str());
}

// Loads when it is converted to a Buffer, whose type it thereby learns.
template <bool MayConvert>
class Loader {
public:
    Loader(const std::string &path) : path_(path) {}

    template <typename T, int Dims, int InClassDims>
    operator Runtime::Buffer<T, Dims, InClassDims>() const {
        Runtime::Buffer<T, Dims, InClassDims> image;
        report(Internal::CheckFail, "load", path_, load_into(image, path_, MayConvert));
        return image;
    }

private:
    std::string path_;
};

} // namespace Detail

// Copies of an image with another element type, rescaled: 128 as uint8 is 32896 or 0.50196.
struct ImageTypeConversion {
    template <typename To, typename ImageType>
    static auto convert_image(const ImageType &image) {
        const halide_type_t type = halide_type_of<To>();
        return Runtime::Buffer<To>(Detail::converted<Detail::TypeList<To>>(image, type));
    }

    template <typename = void, typename ImageType>
    static Runtime::Buffer<void> convert_image(const ImageType &image, halide_type_t type) {
        return Detail::converted<Detail::SampleTypes>(image, type);
    }
};

// ---- These return false on failure.

// The result is planar and host dirty. The file must hold the Buffer's element type, if it has one.
template <typename ImageType, Internal::CheckFunc check = Internal::CheckReturn>
bool load(const std::string &path, ImageType *image) {
    return Detail::report(check, "load", path, Detail::load_into(*image, path, false));
}

template <typename ImageType, Internal::CheckFunc check = Internal::CheckReturn>
bool save(ImageType &image, const std::string &path) {
    return Detail::report(check, "save", path, Detail::write_image(image, path, false));
}

// What the path's format holds without conversion, up to four dimensions.
template <typename ImageType, Internal::CheckFunc check = Internal::CheckReturn>
bool save_query(const std::string &path, std::set<FormatInfo> *kinds) {
    const Detail::Format *format = Detail::find_format(path);
    if (const char *problem = Detail::format_problem(format)) {
        return Detail::report(check, "save", path, problem);
    }
    kinds->clear();
    for (const halogen_array_type &known : halogen_array_types) {
        const halide_type_t type(halide_type_code_t(known.code), known.bits);
        const bool needs_npy = known.tmp < 0 && !halogen_has_extension(path.c_str(), ".npy");
        if (needs_npy || type != Detail::saved_type(*format, type)) continue;
        for (int dimensions = 1; dimensions <= 4; dimensions++) {
            const bool is_picture = (dimensions == 2 && format->channels.count(1)) ||
                                    (dimensions == 3 && format->channels.count(3));
            if (is_picture || !format->encode) kinds->insert({type, dimensions});
        }
    }
    return true;
}

// ---- On failure these print the cause and exit with status 1.

// `Buffer<uint8_t> image = load_image(path);`
using load_image = Detail::Loader<false>;
// The same, but rescales the samples to the Buffer's element type.
using load_and_convert_image = Detail::Loader<true>;

template <typename ImageType, Internal::CheckFunc check = Internal::CheckFail>
void save_image(ImageType &image, const std::string &path) {
    save<ImageType, check>(image, path);
}

// Rescales the samples if the format cannot hold their type.
template <typename ImageType, Internal::CheckFunc check = Internal::CheckFail>
void convert_and_save_image(ImageType &image, const std::string &path) {
    Detail::report(check, "save", path, Detail::write_image(image, path, true));
}

} // namespace Tools
} // namespace Halide

#endif
