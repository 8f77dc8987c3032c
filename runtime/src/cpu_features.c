/* Finds which target features this processor lacks. */
#include "internal.h"

#if defined(__APPLE__)
#include <sys/sysctl.h>

static bool system_reports(const char *name) {
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 && value;
}
#elif !defined(__x86_64__)
#include <sys/auxv.h>
#endif

enum { FEATURE_WORDS = (halide_target_feature_end + 63) / 64 };
#define BIT(n) ((uint64_t)1 << (n))

/* Each architecture lists the features that it can test, as X(name, whether it is present), and
 * declares in PROBE what those conditions use. A feature includes the ones that it implies. */
#if defined(__x86_64__)
#include <cpuid.h>

struct registers {
    unsigned a, b, c, d;
};

static struct registers cpuid(unsigned leaf, unsigned subleaf) {
    struct registers r = {0};
    __get_cpuid_count(leaf, subleaf, &r.a, &r.b, &r.c, &r.d);
    return r;
}

static bool all_set(unsigned word, uint64_t bits) { return (word & bits) == bits; }

/* The register files that the operating system saves. */
static unsigned saved_state(void) {
    unsigned low = 0, high;
    if (cpuid(1, 0).c & BIT(27)) __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
#ifdef __APPLE__
    if (system_reports("hw.optional.avx512f")) low |= 0xe0; /* enabled on first use */
#endif
    return low;
}

#define PROBE                                                                                     \
    struct registers basic = cpuid(1, 0), extended = cpuid(0x80000001, 0), seven = cpuid(7, 0);   \
    struct registers more = seven.a >= 1 ? cpuid(7, 1) : (struct registers){0};                   \
    unsigned state = saved_state();                                                               \
    bool sse41 = all_set(basic.c, bit_SSE3 | bit_SSSE3 | bit_SSE4_1);                             \
    bool avx = sse41 && all_set(basic.c, bit_SSE4_2 | bit_POPCNT | bit_AVX) && all_set(state, 6); \
    bool avx2 = avx && all_set(seven.b, bit_AVX2 | bit_BMI | bit_BMI2) &&                         \
                all_set(basic.c, bit_FMA | bit_F16C) && extended.c & bit_LZCNT;                   \
    bool avx512 = avx2 && all_set(seven.b, bit_AVX512F | bit_AVX512CD) && all_set(state, 0xe0);   \
    bool skylake = avx512 && all_set(seven.b, bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);        \
    bool cannonlake = skylake && seven.b & bit_AVX512IFMA && seven.c & bit_AVX512VBMI;            \
    bool zen4 = cannonlake && more.a & bit_AVX512BF16 &&                                          \
                all_set(seven.c, bit_AVX512VBMI2 | bit_GFNI | bit_AVX512VNNI | bit_AVX512BITALG | \
                                     bit_AVX512VPOPCNTDQ);                                        \
    bool avxvnni = avx2 && more.a & bit_AVXVNNI;

#define FEATURES(X)                                                            \
    X(sse41, sse41)                                                            \
    X(avx, avx)                                                                \
    X(f16c, avx && (basic.c & bit_F16C))                                       \
    X(fma, avx && (basic.c & bit_FMA))                                         \
    X(fma4, avx && (extended.c & bit_FMA4))                                    \
    X(avx2, avx2)                                                              \
    X(avxvnni, avxvnni)                                                        \
    X(avx512, avx512)                                                          \
    X(avx512_knl, avx512 &&all_set(seven.b, BIT(26) | BIT(27)))                \
    X(avx512_skylake, skylake)                                                 \
    X(avx512_cannonlake, cannonlake)                                           \
    X(avx512_zen4, zen4)                                                       \
    X(avx512_zen5, zen4 &&avxvnni && (seven.d & BIT(8) /* VP2INTERSECT */))    \
    X(avx512_sapphirerapids, zen4 &&avxvnni && (seven.d & BIT(23) /* FP16 */)) \
    X(avx10_1, skylake && (more.d & BIT(19)))                                  \
    X(x86_apx, (more.d & BIT(21)) && (state & BIT(19)))

#elif defined(__aarch64__)

/* A capability, by Apple's name and by its bit in Linux's AT_HWCAP followed by AT_HWCAP2. */
#ifdef __APPLE__
#define HAS(name, bit) system_reports("hw.optional.arm.FEAT_" #name)
#define EVERY_APPLE_CHIP true /* macOS 11 does not report by these names */
#else
#define HAS(name, bit) (getauxval((bit) < 64 ? AT_HWCAP : AT_HWCAP2) >> (bit) % 64 & 1)
#define EVERY_APPLE_CHIP false
#endif

#define PROBE                                                                  \
    bool v81 = EVERY_APPLE_CHIP || (HAS(LSE, 8) && HAS(RDM, 12));              \
    bool v82 = EVERY_APPLE_CHIP || (v81 && HAS(DPB, 16));                      \
    bool v83 = EVERY_APPLE_CHIP || (v82 && HAS(JSCVT, 13) && HAS(LRCPC, 15));  \
    bool v84 = EVERY_APPLE_CHIP || (v83 && HAS(LRCPC2, 26) && HAS(FlagM, 27)); \
    bool v85 = v84 && HAS(FRINTTS, 64 + 8);                                    \
    bool v86 = v85 && HAS(I8MM, 64 + 13) && HAS(BF16, 64 + 14);                \
    bool v87 = v86 && HAS(WFxT, 64 + 31);                                      \
    bool v88 = v87 && HAS(MOPS, 64 + 43);

#define FEATURES(X)                                       \
    X(arm_fp16, EVERY_APPLE_CHIP || HAS(FP16, 10))        \
    X(arm_dot_prod, EVERY_APPLE_CHIP || HAS(DotProd, 20)) \
    X(sve, HAS(SVE, 22))                                  \
    X(sve2, HAS(SVE2, 64 + 1))                            \
    X(armv81a, v81)                                       \
    X(armv82a, v82)                                       \
    X(armv83a, v83)                                       \
    X(armv84a, v84)                                       \
    X(armv85a, v85)                                       \
    X(armv86a, v86)                                       \
    X(armv87a, v87)                                       \
    X(armv88a, v88)                                       \
    X(armv89a, v88 &&HAS(CSSC, 64 + 34))

#else

#define PROBE unsigned long capabilities = getauxval(AT_HWCAP);

#define FEATURES(X)                    \
    X(armv7s, capabilities &BIT(16))   \
    X(arm_fp16, capabilities &BIT(23)) \
    X(arm_dot_prod, capabilities &BIT(24))

#endif

static _Atomic uint64_t lacking_features[FEATURE_WORDS];
static atomic_bool has_probed;

static void note_feature(int feature, bool is_present) {
    if (!is_present) lacking_features[feature / 64] |= BIT(feature % 64);
}

static COLD void probe_processor(void) {
    PROBE
#define NOTE(name, is_present) note_feature(halide_target_feature_##name, is_present);
    FEATURES(NOTE)
    has_probed = true;
}

EXPORT int halide_default_can_use_target_features(int count, const uint64_t *features) {
    if (UNLIKELY(!has_probed)) probe_processor();
    for (int i = 0; i < count && i < FEATURE_WORDS; i++) {
        if (features[i] & LOAD_RELAXED(lacking_features[i])) return 0;
    }
    return 1;
}

/* Asks about one feature alone, since the program may have its own idea of what is usable. */
static bool is_refused(int feature, int count, const uint64_t *features) {
    if (feature / 64 >= count || !(features[feature / 64] & BIT(feature % 64))) return false;
    uint64_t alone[FEATURE_WORDS] = {0};
    alone[feature / 64] = BIT(feature % 64);
    return !halide_can_use_target_features(FEATURE_WORDS, alone);
}

static COLD int refuse_processor(const halogen_frame *frame, int count, const uint64_t *features) {
#define NAMED(name, is_present) {halide_target_feature_##name, #name},
    static const struct {
        int feature;
        char name[24];
    } known[] = {FEATURES(NAMED)};

    struct text text;
    error_start(&text, frame);
    text_format(&text, "this processor cannot run code built for %s",
                WORDS(string_word(frame->metadata->target)));
    const char *separator = ": it lacks ";
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!is_refused(known[i].feature, count, features)) continue;
        text_add(&text, separator);
        text_add(&text, known[i].name);
        separator = ", ";
    }
    text_add(&text, ". Build for a target with fewer features, or add one to the list of targets.");
    return error_send(&text, frame, halide_error_code_generic_error);
}

EXPORT int halogen_require_features(void *user_context, const halide_filter_metadata_t *metadata,
                                    int count, const uint64_t *features) {
    if (halide_can_use_target_features(count, features)) return 0;
    halogen_frame frame = {.user_context = user_context, .metadata = metadata};
    return refuse_processor(&frame, count, features);
}
