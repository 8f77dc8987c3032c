// The instructions that only compute. Registers hold bits, of which a type reads the lowest.
#pragma once

#include <algorithm>
#include <cmath>

#include "ptx.h"

using Wide = __int128;

template <typename To, typename From>
To bits_as(From from) {
    To to{};
    memcpy(&to, &from, std::min(sizeof to, sizeof from));
    return to;
}

inline uint64_t low_bits(uint64_t value, unsigned bits) {
    return bits >= 64 ? value : value & ((uint64_t(1) << bits) - 1);
}

inline Wide to_integer(uint64_t value, Type type) {
    int unused = 64 - type.bits;
    return type.kind == 's' ? Wide(int64_t(value << unused) >> unused) : value << unused >> unused;
}

inline double to_float(uint64_t value, Type type) {
    if (type.bits == 16) return bits_as<_Float16>(value);
    return type.bits == 32 ? bits_as<float>(value) : bits_as<double>(value);
}

template <typename Number>
uint64_t from_float(Number value, Type type) {
    if (type.bits == 16) return bits_as<uint64_t>(_Float16(value));
    return type.bits == 32 ? bits_as<uint64_t>(float(value)) : bits_as<uint64_t>(double(value));
}

template <typename Number>
uint64_t saturate(Number value, Type type) {
    Wide low = type.kind == 's' ? -(Wide(1) << (type.bits - 1)) : 0;
    Wide high = low + (Wide(1) << type.bits) - 1;
    return value <= Number(low) ? low : value >= Number(high) ? high : Wide(value);
}

[[noreturn]] inline void unknown_form() {
    throw Fault{NOT_SUPPORTED, "the simulator does not know this form of the instruction"};
}

template <typename Number>
bool compare(const Instruction &in, Number a, Number b) {
    bool is_unordered = a != a || b != b;
    switch (__builtin_ctzll(in.modifiers & ~(uint64_t(1) << MOD_ftz))) {
    case MOD_eq: return a == b;
    case MOD_ne: return a != b && !is_unordered;
    case MOD_lt:
    case MOD_lo: return a < b;
    case MOD_le:
    case MOD_ls: return a <= b;
    case MOD_gt:
    case MOD_hi: return a > b;
    case MOD_ge:
    case MOD_hs: return a >= b;
    case MOD_equ: return a == b || is_unordered;
    case MOD_neu: return a != b;
    case MOD_ltu: return !(a >= b);
    case MOD_leu: return !(a > b);
    case MOD_gtu: return !(a <= b);
    case MOD_geu: return !(a < b);
    case MOD_num: return !is_unordered;
    case MOD_nan: return is_unordered;
    default: unknown_form();
    }
}

inline uint64_t convert(const Instruction &in, uint64_t source) {
    Type to = in.type, from = in.source_type;
    if (in.has(MOD_rz) || to.is_pair) unknown_form();
    if (from.kind != 'f') {
        Wide value = to_integer(source, from);
        if (to.kind == 'f') return from_float((long double)value, to);
        return to_integer(in.has(MOD_sat) ? saturate(value, to) : uint64_t(value), to);
    }
    double value = to_float(source, from);
    if (in.has(MOD_rni)) value = std::nearbyint(value);
    if (in.has(MOD_rzi)) value = std::trunc(value);
    if (in.has(MOD_rmi)) value = std::floor(value);
    if (in.has(MOD_rpi)) value = std::ceil(value);
    if (to.kind == 'f') return from_float(in.has(MOD_sat) ? fmin(fmax(value, 0), 1) : value, to);
    if (value == value) return saturate(value, to);
    // The manual: NaN gives 0, except from a double or to 64 bits, where it gives the top bit.
    return from.bits == 64 || to.bits == 64 ? uint64_t(1) << (to.bits - 1) : 0;
}

// A double has so many more bits than a float that rounding twice gives what rounding once would.
inline uint64_t compute_float(const Instruction &in, uint64_t x, uint64_t y, uint64_t z) {
    Type type = in.type;
    double a = to_float(x, type), b = to_float(y, type), c = to_float(z, type), result;
    uint64_t sign = uint64_t(1) << (type.bits - 1);
    if (in.has(MOD_rz) || in.has(MOD_sat)) unknown_form();
    switch (in.opcode) {
    case OP_setp: return compare(in, a, b);
    case OP_neg: return x ^ sign;
    case OP_abs: return x & ~sign;
    case OP_copysign: return (x & sign) | (y & ~sign);
    case OP_add: result = a + b; break;
    case OP_sub: result = a - b; break;
    case OP_mul: result = a * b; break;
    case OP_div: result = a / b; break;
    case OP_fma: result = type.bits == 32 ? std::fmaf(a, b, c) : std::fma(a, b, c); break;
    case OP_min: result = a != a || b < a || (a == b && y & sign) ? b : a; break;
    case OP_max: result = a != a || b > a || (a == b && x & sign) ? b : a; break;
    case OP_rcp: result = 1 / a; break;
    case OP_sqrt: result = std::sqrt(a); break;
    case OP_rsqrt: result = 1 / std::sqrt(a); break;
    case OP_ex2: result = std::exp2(a); break;
    case OP_lg2: result = std::log2(a); break;
    case OP_sin: result = std::sin(a); break;
    case OP_cos: result = std::cos(a); break;
    default: unknown_form();
    }
    return from_float(result, type);
}

inline uint64_t permute_bytes(uint64_t bytes, uint64_t selector) {
    uint64_t result = 0;
    for (int position = 0; position < 4; position++, selector >>= 4) {
        int8_t byte = bytes >> 8 * (selector & 7);
        result |= uint64_t(uint8_t(selector & 8 ? byte >> 7 : byte)) << 8 * position;
    }
    return result;
}

inline uint64_t dot_product(const Instruction &in, uint64_t x, uint64_t y, uint64_t sum) {
    uint8_t bits = in.opcode == OP_dp4a ? 8 : 16;
    y >>= in.has(MOD_hi) ? 16 : 0;
    for (int part = 0; part < 32 / bits; part++, x >>= bits, y >>= 8) {
        sum += to_integer(x, {in.type.kind, bits}) * to_integer(y, {in.source_type.kind, 8});
    }
    return sum;
}

inline uint64_t compute_integer(const Instruction &in, uint64_t x, uint64_t y, uint64_t z,
                                uint64_t w) {
    Type type = in.type;
    Wide a = to_integer(x, type), b = to_integer(y, type);
    uint64_t pair = y << 32 | uint32_t(x);
    if (in.has(MOD_sat)) unknown_form();
    switch (in.opcode) {
    case OP_setp: return compare(in, a, b);
    case OP_add: return x + y;
    case OP_sub: return x - y;
    case OP_mul:
    case OP_mad: // The third operand of a mul is the slot of zero.
        return z + ((unsigned __int128)a * b >> (in.has(MOD_hi) ? type.bits : 0));
    case OP_div: return b ? a / b : -1;
    case OP_rem: return b ? a % b : -1;
    case OP_neg: return -x;
    case OP_abs: return a < 0 ? -a : a;
    case OP_min: return std::min(a, b);
    case OP_max: return std::max(a, b);
    case OP_and: return x & y;
    case OP_or: return x | y;
    case OP_xor: return x ^ y;
    case OP_not: return ~x;
    case OP_shl: return uint32_t(y) < type.bits ? x << uint32_t(y) : 0;
    case OP_shr: return a >> std::min<uint32_t>(y, type.bits);
    case OP_popc: return __builtin_popcountll(a);
    case OP_clz: return a ? __builtin_clzll(a) - (64 - type.bits) : type.bits;
    case OP_prmt: return permute_bytes(pair, z);
    case OP_dp2a:
    case OP_dp4a: return dot_product(in, x, y, z);
    case OP_shf: {
        uint32_t count = in.has(MOD_wrap) ? z & 31 : std::min<uint32_t>(z, 32);
        return in.has(MOD_l) ? pair << count >> 32 : pair >> count;
    }
    case OP_bfe: {
        uint8_t length = std::min<uint8_t>(z, type.bits);
        return length ? to_integer(a >> std::min<uint8_t>(y, 64), {type.kind, length}) : 0;
    }
    case OP_bfi: {
        uint64_t field = uint8_t(z) < 64 ? low_bits(-1, uint8_t(w)) << uint8_t(z) : 0;
        return (y & ~field) | (x << z % 64 & field);
    }
    case OP_brev: {
        uint64_t reversed = 0;
        for (int bit = 0; bit < type.bits; bit++) reversed = reversed << 1 | (x >> bit & 1);
        return reversed;
    }
    default: unknown_form();
    }
}

inline uint64_t compute(const Instruction &in, uint64_t x, uint64_t y, uint64_t z, uint64_t w) {
    if (in.type.kind != 'f') return compute_integer(in, x, y, z, w);
    if (!in.type.is_pair) return compute_float(in, x, y, z);
    return uint16_t(compute_float(in, x, y, z)) | compute_float(in, x >> 16, y >> 16, z >> 16)
                                                      << 16;
}

// What an atom or a red leaves in memory.
inline uint64_t combine(const Instruction &in, uint64_t old, uint64_t x, uint64_t y) {
    Type type = in.type;
    if (in.has(MOD_exch)) return x;
    if (in.has(MOD_cas)) return low_bits(old ^ x, type.bits) ? old : y;
    if (in.has(MOD_add) && type.kind == 'f' && !type.is_pair) {
        return from_float(to_float(old, type) + to_float(x, type), type);
    }
    if (type.kind == 'f') unknown_form();
    if (in.has(MOD_add)) return old + x;
    if (in.has(MOD_min)) return std::min(to_integer(old, type), to_integer(x, type));
    if (in.has(MOD_max)) return std::max(to_integer(old, type), to_integer(x, type));
    if (in.has(MOD_and)) return old & x;
    if (in.has(MOD_or)) return old | x;
    if (in.has(MOD_xor)) return old ^ x;
    unknown_form();
}
