#include "harness.h"

static uint8_t pixels[64], other_pixels[64];
static int64_t is_query;

#define PLAIN(memory) BUFFER(UINT(8), memory, {0, 4, 1}, {0, 4, 4})
#define EMPTY(memory) BUFFER(UINT(8), memory, {0, 0, 1}, {0, 4, 0})

static int check(halide_buffer_t *image, halide_buffer_t *result) {
    is_query = -1;
    return halogen_check_buffers(FRAME, (void *[]){image, NULL, result}, &is_query);
}

TEST(good_buffers_pass) {
    CHECK(check(PLAIN(pixels), PLAIN(other_pixels)) == 0 && is_query == 0);
    CHECK(check(BUFFER(UINT(8), pixels + 63, {INT32_MIN, 4, -1}, {INT32_MAX - 3, 4, 0}),
                PLAIN(other_pixels)) == 0);
}

TEST(each_bad_buffer_gets_its_code_and_message) {
    halide_buffer_t *good = PLAIN(other_pixels), *bad = PLAIN(pixels);
    CHECK_FAILS(check(NULL, good), -12, "demo: input image is a null pointer.");
    CHECK_FAILS(check(good, NULL), -12, "demo: output result is a null pointer.");
    bad->type = (halide_type_t){halide_type_float, 32, 1};
    CHECK_FAILS(check(bad, good), -3,
                "must have type uint8, but the buffer passed has type float32");
    bad->type = (halide_type_t){halide_type_uint, 1, 4};
    CHECK_FAILS(check(bad, good), -3, "has type boolx4");
    CHECK_FAILS(check(BUFFER(UINT(8), pixels, {0, 4, 1}), good), -43,
                "must have 2 dimensions, but the buffer passed has 1");
    CHECK_FAILS(check(BUFFER(UINT(8), pixels, {0, 4, 1}, {0, -2, 4}), good), -28,
                "negative extent -2 in dimension 1");
    CHECK_FAILS(check(BUFFER(UINT(8), pixels, {INT32_MAX, 2, 1}, {0, 1, 4}), good), -6,
                "do not fit in 32 bits");
    CHECK_FAILS(check(BUFFER(UINT(8), pixels, {0, 4, 1}, {0, INT32_MAX, INT32_MAX}), good), -5,
                "outside the address space");
    CHECK_FAILS(check(BUFFER(UINT(8), 16, {0, 4, 1}, {0, 4, -8}), good), -5,
                "outside the address space");
    bad = BUFFER(UINT(8), NULL, {0, 4, 1}, {0, INT32_MAX, INT32_MAX});
    bad->device = 1;
    CHECK_FAILS(check(bad, good), -5, "outside the address space");

    bad = PLAIN(pixels);
    bad->device = 1;
    bad->flags = halide_buffer_flag_device_dirty;
    CHECK_FAILS(check(bad, good), -44, "Call copy_to_host first");
    bad->flags = 0;
    bad->host = NULL;
    CHECK_FAILS(check(bad, good), -34, "only device memory");
    bad->dim = NULL;
    CHECK_FAILS(check(bad, good), -43, "null pointer for its dimensions");
}

TEST(elements_must_be_aligned) {
    halide_filter_argument_t wide = {"wide", halide_argument_kind_input_buffer, 1, UINT(32)};
    halogen_frame frame = {.metadata = &(halide_filter_metadata_t){1, 1, &wide, "", "demo"}};
    void *arguments[] = {BUFFER(UINT(32), 0x1002, {0, 4, 1})};
    CHECK_FAILS(halogen_check_buffers(&frame, arguments, &is_query), -24,
                "is at 0x1002, which is not aligned to its 4-byte elements");
}

TEST(writing_an_output_makes_its_device_copy_stale) {
    halide_buffer_t *image = PLAIN(pixels), *result = PLAIN(other_pixels);
    image->device = result->device = 1;
    CHECK(check(image, result) == 0 && is_query == 0);
    CHECK(image->flags == 0 && result->flags == halide_buffer_flag_host_dirty);
}

TEST(null_hosts_ask_for_bounds_unless_there_is_nothing_to_do) {
    CHECK(check(PLAIN(NULL), PLAIN(pixels)) == 0 && is_query == 1);
    CHECK(check(EMPTY(NULL), PLAIN(pixels)) == 0 && is_query == 1);
    CHECK(check(PLAIN(pixels), PLAIN(NULL)) == 0 && is_query == 1);
    CHECK(check(PLAIN(NULL), EMPTY(NULL)) == 0 && is_query == 1);
    CHECK(check(PLAIN(pixels), EMPTY(NULL)) == 0 && is_query == 0);
    CHECK(check(EMPTY(NULL), EMPTY(NULL)) == 0 && is_query == 0);
    CHECK(check(EMPTY(pixels), PLAIN(other_pixels)) == 0 && is_query == 0);
}

TEST(a_query_is_answered_only_where_it_is_asked) {
    halide_buffer_t *image = BUFFER(UINT(64), NULL, {0, 0, 0}, {0, 0, 0}), *result = PLAIN(pixels);
    void *arguments[] = {image, NULL, result};
    const int64_t shape[] = {-1, 6, 1, -2, 8, 6};
    CHECK(check(image, result) == 0 && is_query == 1);
    CHECK(halogen_answer_query(FRAME, arguments, 0, shape) == 0);
    CHECK(halogen_answer_query(FRAME, arguments, 2, shape) == 0);
    CHECK(image->type.bits == 8 && image->dim[1].min == -2 && image->dim[1].extent == 8);
    CHECK(image->dim[1].stride == 6 && result->dim[1].extent == 4);
    CHECK_FAILS(halogen_answer_query(FRAME, arguments, 0, WORDS(0, 1, 1, 0, 1LL << 32, 1)), -6,
                "extent 4294967296 and stride 1 in dimension 1");
    CHECK(image->dim[0].min == -1);
}

TEST(regions_must_be_covered) {
    void *arguments[] = {BUFFER(UINT(8), pixels, {-1, 4, 1}, {5, 2, 4})};
    CHECK(halogen_check_region(FRAME, arguments, 0, WORDS(-1, 2, 5, 6), "") == 0);
    CHECK(halogen_check_region(FRAME, arguments, 0, WORDS(9, 8, 0, 100), "") == 0);
    CHECK(halogen_check_region(FRAME, arguments, 0, WORDS(0, 100, 9, 8), "") == 0);
    CHECK_FAILS(halogen_check_region(FRAME, arguments, 0, WORDS(-2, 2, 5, 6), "Clamp it."), -4,
                "demo: input image is accessed from -2 to 2 in dimension 0, but the buffer covers "
                "-1 to 2. Clamp it.");
    CHECK_FAILS(halogen_check_region(FRAME, arguments, 0, WORDS(0, 0, 5, 7), NULL), -4,
                "from 5 to 7 in dimension 1");
}

TEST(an_extern_stage_gets_a_whole_descriptor) {
    int64_t memory[7 + 2 * 2];
    memset(memory, 0xff, sizeof memory);
    halogen_describe_buffer(memory, pixels, 2 | 32 << 8 | 1 << 16, 2, WORDS(1, 2, 3, 4, 5, 6));
    halide_buffer_t buffer;
    memcpy(&buffer, memory, sizeof buffer);
    CHECK(buffer.host == pixels && !buffer.device && !buffer.device_interface && !buffer.flags);
    CHECK(buffer.type.code == halide_type_float && buffer.type.bits == 32 &&
          buffer.type.lanes == 1);
    CHECK(buffer.dimensions == 2 && (void *)buffer.dim == memory + 7);
    CHECK(!memcmp(buffer.dim, (halide_dimension_t[]){{1, 2, 3, 0}, {4, 5, 6, 0}}, 32));
}

static int32_t awkward_number(void) {
    const int32_t edges[] = {0, 1, -1, INT32_MAX, INT32_MIN, INT32_MAX - 1, 1 << 16, -(1 << 28)};
    switch (random_between(0, 3)) {
    case 0: return edges[random_between(0, 7)];
    case 1: return (int32_t)(random_between(INT32_MIN, INT32_MAX) >> random_between(0, 24));
    default: return (int32_t)random_between(0, 9);
    }
}

static void fuzz_buffer(halide_buffer_t *buffer, halide_dimension_t *dims) {
    const uintptr_t bases[] = {0, UINTPTR_MAX - 4095, UINTPTR_MAX / 4 + 1, UINTPTR_MAX / 4 + 1};
    uintptr_t offset = 8 * (uintptr_t)random_between(0, 20) + (random_between(0, 40) == 0);
    buffer->host = (uint8_t *)(bases[random_between(0, 3)] + offset);
    buffer->dim = dims;
    for (int d = 0; d < buffer->dimensions; d++) {
        dims[d] = (halide_dimension_t){awkward_number(), awkward_number(), awkward_number()};
    }
}

/* Checks the first `count` arguments, of which the fourth is harmless. */
static int check_all(const halide_filter_argument_t *described, void **arguments, int count) {
    halogen_frame frame = {.metadata =
                               &(halide_filter_metadata_t){1, count, described, "", "fuzz"}};
    int error = halogen_check_buffers(&frame, arguments, &is_query);
    if (!error && !is_query) error = halogen_check_overlap(&frame, arguments, "snna");
    CHECK(!error || took_error("fuzz: "));
    return error ? error : (int)is_query;
}

/* The sanitizers watch for overflow. Nothing reads the elements, so any address will do. A flipped
 * input keeps the checks off their quick paths. */
TEST(fuzzed_descriptors_give_the_same_result_on_the_quick_and_the_full_path) {
    halide_buffer_t *flipped = BUFFER(UINT(8), pixels + 1, {0, 2, -1});
    int accepted = 0;
    for (int round = 0; round < 100000; round++) {
        halide_filter_argument_t described[4] = {[3] = {"flipped", 1, 1, UINT(8)}};
        halide_dimension_t dims[3][4];
        halide_buffer_t buffers[3];
        for (int i = 0; i < 3; i++) {
            halide_type_t type = UINT(8 << random_between(0, 3));
            int dimensions = (int)random_between(0, random_between(1, 4));
            described[i] = (halide_filter_argument_t){"a", random_between(1, 2), dimensions, type};
            buffers[i] = (halide_buffer_t){.type = type, .dimensions = dimensions};
            fuzz_buffer(&buffers[i], dims[i]);
        }
        void *arguments[] = {&buffers[0], &buffers[1], &buffers[2], flipped};
        int result = check_all(described, arguments, 3);
        CHECK(result == check_all(described, arguments, 4));
        accepted += result == 0;
    }
    CHECK(accepted > 10000 && accepted < 80000);
}
