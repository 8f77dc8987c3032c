#include "harness.h"

/* Never read: only the addresses matter. */
#define MEMORY ((uintptr_t)1 << 28)

static int check(halide_buffer_t *image, halide_buffer_t *result, const char *sharing) {
    return halogen_check_overlap(FRAME, (void *[]){image, NULL, result}, sharing);
}

#define VIEW(offset, ...) BUFFER(UINT(8), MEMORY + (offset), __VA_ARGS__)

TEST(disjoint_parts_of_a_large_image_do_not_overlap) {
    enum { W = 6000, H = 4000 };
    halide_buffer_t *left = VIEW(0, {0, W / 2, 1}, {0, H, W});
    CHECK(check(left, VIEW(W / 2, {0, W / 2, 1}, {0, H, W}), "nnn") == 0);
    CHECK(check(left, VIEW(W * H - 1, {0, W / 2, -1}, {0, H, -W}), "nnn") == 0);
    CHECK(check(left, VIEW(W / 2, {0, H, W}, {0, W / 4, 2}), "nnn") == 0);
    CHECK(check(left, VIEW(W / 2, {0, 9, 1}, {0, H / 3, 3 * W}), "nnn") == 0);
    CHECK(check(VIEW(0, {0, W, 1}, {0, H / 2, 2 * W}), VIEW(W, {0, W, 1}, {0, H / 2, 2 * W}),
                "nnn") == 0);
    CHECK(check(VIEW(0, {0, W, 3}, {0, H, 3 * W}), VIEW(2, {0, W, 3}, {0, H, 3 * W}), "nnn") == 0);
    CHECK(check(VIEW(0, {0, W * H, 4}), VIEW(1, {0, W * H, 6}), "nnn") == 0);
    CHECK_FAILS(check(left, VIEW(W / 2 - 1, {0, W / 2, 1}, {0, H, W}), "nnn"), -8,
                "demo: output result overlaps input image");
}

TEST(sharing_allows_what_it_says) {
    halide_buffer_t *image = VIEW(0, {0, 8, 1}, {0, 8, 8});
    halide_buffer_t *in_place = VIEW(2 + 3 * 8, {2, 4, 1}, {3, 4, 8});
    halide_buffer_t *shifted = VIEW(1, {0, 4, 1}, {0, 4, 8});
    CHECK(check(image, in_place, "snn") == 0);
    CHECK(check(image, VIEW(8, {0, 8, 1}, {1, 1, 999}), "snn") == 0);
    CHECK(check(image, shifted, "ann") == 0);
    CHECK_FAILS(check(image, in_place, "nnn"), -8, "Give the output its own memory");
    CHECK_FAILS(check(image, shifted, "snn"), -8, "To run in place");
    CHECK_FAILS(check(image, VIEW(0, {0, 8, 8}, {0, 8, 1}), "snn"), -8, "To run in place");
    CHECK_FAILS(check(image, BUFFER(UINT(16), MEMORY, {0, 8, 1}, {0, 8, 8}), "snn"), -8,
                "overlaps");
}

TEST(outputs_never_share) {
    halide_filter_argument_t described[] = {{"a", 2, 1, UINT(8)}, {"b", 2, 1, UINT(8)}};
    halogen_frame frame = {.metadata = &(halide_filter_metadata_t){1, 2, described, "", "pair"}};
    halide_buffer_t *evens = VIEW(0, {0, 9, 2});
    CHECK(halogen_check_overlap(&frame, (void *[]){evens, VIEW(1, {0, 9, 2})}, "aa") == 0);
    CHECK_FAILS(halogen_check_overlap(&frame, (void *[]){evens, evens}, "aa"), -8,
                "output b overlaps output a");
}

enum { ARENA = 8192 };

/* Counts how often each byte of the arena is used. */
static void mark(const halide_buffer_t *buffer, int dimensions, int offset, uint8_t *uses) {
    int bytes = buffer->type.bits / 8;
    for (int i = 0; i < (dimensions ? buffer->dim[dimensions - 1].extent : bytes); i++) {
        if (dimensions) {
            mark(buffer, dimensions - 1, offset + i * bytes * buffer->dim[dimensions - 1].stride,
                 uses);
        } else {
            uses[offset + i]++;
        }
    }
}

TEST(overlap_agrees_with_brute_force) {
    int outcomes[3] = {0};
    for (int round = 0; round < 30000; round++) {
        halide_dimension_t dims[2][3];
        halide_buffer_t buffers[2];
        uint8_t uses[2][ARENA] = {0};
        for (int i = 0; i < 2; i++) {
            int bytes = 1 << random_between(0, 2), spread = 4 << random_between(0, 3);
            int offset = ARENA / 2 + bytes * (int)random_between(-12, 12);
            buffers[i] = (halide_buffer_t){.host = (uint8_t *)(MEMORY + offset),
                                           .type = UINT(8 * bytes),
                                           .dimensions = (int)random_between(0, 3),
                                           .dim = dims[i]};
            for (int d = 0; d < 3; d++) {
                dims[i][d] = (halide_dimension_t){random_between(-3, 3), random_between(0, 5),
                                                  random_between(-spread, spread)};
            }
            mark(&buffers[i], buffers[i].dimensions, offset, uses[i]);
        }
        bool with_itself = false, with_input = false;
        for (int i = ARENA / 2 - 1600; i < ARENA / 2 + 1600; i++) {
            with_itself |= uses[1][i] > 1;
            with_input |= uses[0][i] && uses[1][i];
        }
        int error = check(&buffers[0], &buffers[1], "nnn");
        CHECK(with_itself  ? took_error("overlaps itself")
              : with_input ? took_error("overlaps input")
                           : !error);
        outcomes[with_itself ? 0 : with_input ? 1 : 2]++;
    }
    CHECK(outcomes[0] > 1000 && outcomes[1] > 1000 && outcomes[2] > 1000);
}
