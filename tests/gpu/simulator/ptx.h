// A PTX module, decoded for the interpreter. The reference is NVIDIA's PTX ISA manual.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <vector>

// Driver error codes, as in cuda.h.
enum Result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    ILLEGAL_ADDRESS = 700,
    MISALIGNED_ADDRESS = 716,
    LAUNCH_FAILED = 719,
    NOT_SUPPORTED = 801,
};

struct Fault {
    Result code;
    std::string message;
};

// clang-format off
#define OPCODES(X) \
    X(abs) X(add) X(and) X(atom) X(bar) X(barrier) X(bfe) X(bfi) X(bra) X(brx) X(clz) X(copysign) \
    X(cvt) X(cvta) X(div) X(dp2a) X(dp4a) X(ex2) X(exit) X(fence) X(fma) X(ld) X(lg2) X(mad) X(max) \
    X(membar) X(min) X(mov) X(mul) X(neg) X(not) X(or) X(popc) X(brev) X(prmt) X(rcp) X(red) X(rem) \
    X(ret) X(rsqrt) X(selp) X(setp) X(shf) X(shl) X(shr) X(sin) X(cos) X(sqrt) X(st) X(sub) X(trap) \
    X(xor)

// The words after an opcode that are neither types nor state spaces.
#define MODIFIERS(X) \
    X(lo) X(hi) X(wide) X(sat) X(ftz) X(rn) X(rz) X(rni) X(rzi) X(rmi) X(rpi) X(approx) X(full) \
    X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) \
    X(num) X(nan) X(add) X(min) X(max) X(and) X(or) X(xor) X(exch) X(cas) X(to) X(l) X(r) X(wrap) \
    X(clamp) X(nc) X(uni) X(sync) X(aligned) X(idx) X(v2) X(v4) X(volatile) X(relaxed) X(acquire) \
    X(release) X(acq_rel) X(sc) X(cta) X(gpu) X(gl) X(sys) X(noftz)

enum Opcode : uint8_t {
#define X(name) OP_##name,
    OPCODES(X)
#undef X
};
enum Modifier {
#define X(name) MOD_##name,
    MODIFIERS(X)
#undef X
};
// clang-format on

enum class Space : uint8_t { generic, param, global, shared, local };

struct Type {
    char kind = 0; // 'b', 'u', 's' or 'f'. A predicate is 'b' with one bit.
    uint8_t bits = 0;
    bool is_pair = false; // f16x2
};

// Every operand is a slot of the thread's register file. Constants have slots too.
using Slot = uint32_t;
enum : Slot { ZERO, ONE, SINK, TID, CTAID = TID + 3, NTID = CTAID + 3, NCTAID = NTID + 3 };
constexpr Slot FIRST_FREE_SLOT = NCTAID + 3;

struct Instruction {
    Opcode opcode;
    Space space = Space::generic;
    Type type, source_type;
    uint64_t modifiers = 0;
    Slot guard = ONE;
    bool is_guard_negated = false;
    uint8_t results = 1, operands = 0; // Braces make several of either.
    Slot slots[6] = {};                // The results, and then the operands.
    Slot address = ZERO;
    int64_t offset = 0; // Added to the address.
    std::vector<uint32_t> targets;
    std::string text;

    bool has(Modifier modifier) const { return modifiers >> modifier & 1; }
};

struct Kernel {
    std::string name;
    std::vector<std::pair<uint32_t, uint32_t>> parameters; // (offset, bytes)
    std::vector<Instruction> code;
    std::vector<uint64_t> registers; // As each thread starts.
    uint32_t static_shared_bytes = 0, local_bytes = 0;
    uint32_t most_threads = 1024;
    uint32_t most_dynamic_shared_bytes = 48 * 1024;
    bool has_compare_and_swap = false;
    void *context = nullptr;
};

using Module = std::map<std::string, Kernel>;
