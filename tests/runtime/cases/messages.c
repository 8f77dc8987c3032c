#include <math.h>

#include "harness.h"

static int64_t double_word(double value) {
    int64_t word;
    memcpy(&word, &value, sizeof word);
    return word;
}

static bool prints(const char *expected, const char *format, const int64_t *values) {
    halogen_print(FRAME, format, values);
    return !strcmp(take_printed(), expected);
}

TEST(every_conversion_prints) {
    CHECK(
        prints("-9223372036854775808 18446744073709551615 0", "%d %u %d", WORDS(INT64_MIN, -1, 0)));
    CHECK(
        prints("true false 0xff 100% %d", "%b %b %p 100%% %s", WORDS(1, 0, 255, (uintptr_t) "%d")));
    CHECK(prints("nan inf -inf", "%f %e %f",
                 WORDS(double_word(-NAN), double_word(INFINITY), double_word(-INFINITY))));
    char long_text[5000] = {0};
    memset(long_text, 'x', sizeof long_text - 1);
    CHECK(prints(long_text, "%s", WORDS((uintptr_t)long_text)));
}

static void check_float(double value) {
    char expected[400];
    snprintf(expected, sizeof expected, "%f %e", value, value);
    CHECK(prints(expected, "%f %e", WORDS(double_word(value), double_word(value))));
}

TEST(floats_print_as_printf_would) {
    const double edges[] = {0.0,
                            -0.0,
                            0.0000005,
                            0.9999995,
                            9.9999996,
                            0.0078125,
                            0.0234375,
                            1234567.5,
                            5e-324,
                            1e-7,
                            0x1.fffffffffffffp1023,
                            0x1.fffffffffffffp-1022};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) check_float(edges[i]);
    for (int i = 0; i < 3000; i++) {
        int exponent = (int)(i % 100 ? random_between(-50, 20) : random_between(-1100, 980));
        check_float(ldexp((double)random_between(-1000000000, 1000000000), exponent));
    }
}

TEST(the_default_error_handler_prints_once_and_returns) {
    halide_set_error_handler(NULL);
    CHECK(halogen_fail(FRAME, -27, "radius is %d.", WORDS(-3)) == -27);
    CHECK(!strcmp(take_printed(), "Error: demo: radius is -3.\n"));
    CHECK(halide_set_error_handler(NULL) == halide_default_error);
}

static void *seen_context;
static void note_context(void *user_context, const char *text) { seen_context = user_context; }

TEST(handlers_get_the_user_context) {
    int context;
    halide_set_error_handler(note_context);
    halogen_fail(&(halogen_frame){&context, &demo}, -1, "", NULL);
    CHECK(seen_context == &context);
    CHECK(halide_set_error_handler(NULL) == note_context);
}

static int refuse_everything(int count, const uint64_t *features) { return 0; }

TEST(a_refused_processor_feature_is_named) {
#ifdef __x86_64__
    int feature = halide_target_feature_avx2;
    const char *message =
        "demo: this processor cannot run code built for some-target: it lacks avx2.";
#else
    int feature = halide_target_feature_arm_dot_prod;
    const char *message = "it lacks arm_dot_prod.";
#endif
    uint64_t mask[2] = {(uint64_t)1 << halide_target_feature_no_runtime, 0};
    CHECK(halogen_require_features(NULL, &demo, 2, mask) == 0);
    mask[feature / 64] |= (uint64_t)1 << feature % 64;
    halide_set_custom_can_use_target_features(refuse_everything);
    CHECK_FAILS(halogen_require_features(NULL, &demo, 2, mask), -1, message);
}
