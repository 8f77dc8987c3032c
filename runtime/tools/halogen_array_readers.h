// Reads .npy, .mat and .tmp for halide_image_io.h. halogen_array_formats.h writes them.
//
// Each function returns an empty string, or the reason why it failed.
#ifndef HALOGEN_ARRAY_READERS_H
#define HALOGEN_ARRAY_READERS_H

#include "halogen_array_formats.h"
#include "halogen_image_codecs.h"

namespace Halide {
namespace Tools {
namespace Detail {

// Little-endian, and 0 past the end.
inline uint32_t integer_at(const Bytes &file, uint64_t at, size_t bytes = 4) {
    uint32_t value = 0;
    if (at + bytes <= file.size()) std::memcpy(&value, file.data() + at, bytes);
    return value;
}

template <typename Predicate>
const halogen_array_type *find_array_type(const Predicate &matches) {
    const auto *end = std::end(halogen_array_types);
    const auto *found = std::find_if(std::begin(halogen_array_types), end, matches);
    return found == end ? nullptr : found;
}

inline std::string read_elements(const Bytes &file, uint64_t at, const halogen_array_type *type,
                                 const std::vector<int> &extents, Image &image) {
    if (!type) return "its element type is not a plain little-endian number";
    if (extents.size() > HALOGEN_ARRAY_MAX_DIMENSIONS) return "it has over 32 dimensions";
    const halide_type_t element(halide_type_code_t(type->code), type->bits);
    double count = 1;
    for (int extent : extents) {
        if (extent < 0 || count > INT32_MAX) return "its shape does not fit in 32 bits";
        count *= extent;
    }
    if (double(at) + count * element.bytes() > double(file.size())) return cut_short;
    image = Image(element, extents);
    if (image.data()) std::memcpy(image.data(), file.data() + at, image.size_in_bytes());
    if (element.bits == 1) {
        // A byte other than 0 or 1 is not a valid bool.
        uint8_t *bytes = static_cast<uint8_t *>(image.data());
        for (size_t i = 0; i < image.size_in_bytes(); i++) bytes[i] = bytes[i] != 0;
    }
    return "";
}

inline std::string decode_tmp(const Bytes &file, Image &image) {
    if (file.size() < 20) return cut_short;
    std::vector<int> extents;
    for (size_t at = 0; at < 16; at += 4) extents.push_back(int(integer_at(file, at)));
    const int64_t code = integer_at(file, 16);
    const auto *type = find_array_type([&](const auto &known) { return known.tmp == code; });
    return read_elements(file, 20, type, extents, image);
}

// NumPy's a[y, x] is the image's (x, y), whichever order the file is in.
inline std::string decode_npy(const Bytes &file, Image &image) {
    if (file.size() < 12 || std::memcmp(file.data(), "\x93NUMPY", 6))
        return "it is not a .npy file";
    const size_t length_bytes = file[6] == 1 ? 2 : 4, start = 8 + length_bytes;
    const uint64_t end = uint64_t(start) + integer_at(file, 8, length_bytes);
    if (end > file.size()) return cut_short;
    std::string header(file.data() + start, file.data() + end);
    header.erase(std::remove(header.begin(), header.end(), ' '), header.end());

    const size_t shape = header.find("'shape':(");
    if (shape == std::string::npos) return "its header has no shape";
    std::vector<int> extents;
    for (char *next = &header[shape + 9]; std::isdigit(uint8_t(*next)); next += *next == ',') {
        const long long extent = std::strtoll(next, &next, 10);
        extents.push_back(extent > INT32_MAX ? -1 : int(extent));
    }
    const bool is_fortran = header.find("'fortran_order':True") != std::string::npos;
    if (!is_fortran) std::reverse(extents.begin(), extents.end());
    const auto *type = find_array_type([&](const auto &known) {
        return header.find(std::string("'descr':'") + known.npy + "'") != std::string::npos;
    });
    const std::string problem = read_elements(file, end, type, extents, image);
    if (!problem.empty() || !is_fortran) return problem;
    for (int a = 0, b = image.dimensions() - 1; a < b; a++, b--) image.transpose(a, b);
    image = image.copy_to_planar();
    return "";
}

// One part of a .mat file. A part of up to four bytes shares its first word with its size.
struct MatPart {
    uint32_t type;
    uint64_t bytes, data, end;

    MatPart(const Bytes &file, uint64_t at) {
        const uint32_t first = integer_at(file, at);
        const bool is_small = first >> 16;
        type = first & 0xffff;
        bytes = is_small ? first >> 16 : integer_at(file, at + 4);
        data = at + (is_small ? 4 : 8);
        end = is_small ? at + 8 : data + (bytes + 7) / 8 * 8;
    }
};

// The first variable, in the type that it is stored as.
inline std::string decode_mat(const Bytes &file, Image &image) {
    if (integer_at(file, 124) != 0x4d490100) return "it is not a little-endian level 5 .mat file";
    const MatPart matrix(file, 128), flags(file, matrix.data), shape(file, flags.end);
    if (matrix.type == 15) return "it is compressed; save it with -v6";
    const MatPart name(file, shape.end), elements(file, name.end);
    const uint32_t kind = integer_at(file, flags.data) & 0x8ff; // the class and the complex bit
    if (matrix.type != 14 || kind < 6 || kind > 15) return "it does not start with a real matrix";
    if (shape.end > file.size()) return cut_short;
    std::vector<int> extents;
    for (uint64_t i = 0; i < shape.bytes; i += 4) {
        extents.push_back(int(integer_at(file, shape.data + i)));
    }
    const auto *type =
        find_array_type([&](const auto &known) { return known.mat_data == int(elements.type); });
    return read_elements(file, elements.data, type, extents, image);
}

} // namespace Detail
} // namespace Tools
} // namespace Halide

#endif
