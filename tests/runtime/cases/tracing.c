#include <math.h>

#include "harness.h"

#define TYPE(code, bits) ((code) | (bits) << 8 | 1 << 16)

static bool stores(const char *expected, int64_t type, int64_t value) {
    char line[100];
    snprintf(line, sizeof line, "Store f.1(3, -4) = %s\n", expected);
    halogen_trace(FRAME, "f", halide_trace_store, 0, type, value, 1, WORDS(3, -4), 2, NULL, NULL);
    return !strcmp(take_printed(), line);
}

TEST(events_print_in_halides_format) {
    CHECK(stores("-1", TYPE(halide_type_int, 8), 255));
    CHECK(stores("255", TYPE(halide_type_uint, 8), -1));
    CHECK(stores("1", TYPE(halide_type_uint, 1), 1));
    CHECK(stores("1.500000", TYPE(halide_type_float, 32), 0x3fc00000));
    CHECK(stores("1.500000e+00", TYPE(halide_type_float, 64), 0x3ff8000000000000));
    CHECK(stores("1.500000e+00", TYPE(halide_type_float, 16), 0x3e00));
    CHECK(stores("1.500000e+00", TYPE(halide_type_bfloat, 16), 0x3fc0));

    int64_t first, second;
    halogen_trace(FRAME, "f", halide_trace_tag, 0, 0, 0, 0, NULL, 0, "hello", &first);
    halogen_trace(FRAME, "f", halide_trace_produce, first, 0, 0, 0, WORDS(0, 2), 2, NULL, &second);
    CHECK(!strcmp(take_printed(), "Tag f.0() tag = \"hello\"\nProduce f.0(0, 2)\n"));
    CHECK(first > 0 && second == first + 1);

    halide_trace_event_t vector = {"g",
                                   (uint8_t[]){7, 8},
                                   (int32_t[]){0, 1, 5, 5},
                                   NULL,
                                   {halide_type_uint, 8, 2},
                                   halide_trace_load,
                                   .dimensions = 4};
    halide_trace(NULL, &vector);
    CHECK(!strcmp(take_printed(), "Load g.0(<0, 1>, <5, 5>) = <7, 8>\n"));
}

static int32_t answer_with_parent(void *user_context, const halide_trace_event_t *event) {
    return event->parent_id + event->coordinates[0] + *(uint8_t *)event->value;
}

TEST(a_trace_handler_gets_the_event_and_gives_the_id) {
    int64_t id;
    halide_set_custom_trace(answer_with_parent);
    halogen_trace(FRAME, "f", 0, 100, TYPE(halide_type_uint, 8), 3, 0, WORDS(20), 1, NULL, &id);
    CHECK(id == 123 && !*take_printed());
}

TEST(hl_trace_file_gets_packets) {
    setenv("HL_TRACE_FILE", "trace.bin", 1);
    halogen_trace(FRAME, "blur", halide_trace_store, 7, TYPE(halide_type_uint, 16), 0x4241, 2,
                  WORDS(3, -4), 2, NULL, NULL);
    CHECK(halide_shutdown_trace() == 0);
    struct {
        halide_trace_packet_t head;
        int32_t coordinates[2];
        char rest[13];
    } packet;
    FILE *file = fopen("trace.bin", "rb");
    CHECK(fread(&packet, 1, sizeof packet, file) == 44 && packet.head.size == 44);
    fclose(file);
    CHECK(packet.head.event == halide_trace_store && packet.head.parent_id == 7);
    CHECK(packet.head.value_index == 2 && packet.head.dimensions == 2 &&
          packet.coordinates[1] == -4);
    CHECK(!memcmp(packet.rest, "ABblur\0\0", 8) && !*take_printed());
}

TEST(a_trace_file_that_cannot_be_opened_is_reported_once) {
    setenv("HL_TRACE_FILE", "no/such/folder", 1);
    CHECK(stores("1", TYPE(halide_type_int, 32), 1) && stores("2", TYPE(halide_type_int, 32), 2));
    CHECK(took_error("cannot open no/such/folder"));
}

TEST(float16_bits_convert) {
    CHECK(halide_float16_bits_to_float(0x7bff) == 65504 &&
          halide_float16_bits_to_float(0xc000) == -2);
    CHECK(halide_float16_bits_to_double(1) == 0x1p-24 &&
          signbit(halide_float16_bits_to_float(0x8000)));
    CHECK(isinf(halide_float16_bits_to_float(0x7c00)) &&
          isnan(halide_float16_bits_to_float(0x7e00)));
}

TEST(a_debug_file_holds_the_elements_in_order) {
    halide_buffer_t *flipped = BUFFER(UINT(8), &"abcdef" [2], { 0, 3, -1 }, {0, 2, 3});
    CHECK(halogen_write_debug_file(FRAME, "dump", flipped) == 0);
    char contents[27];
    FILE *file = fopen("dump", "rb");
    CHECK(fread(contents, 1, sizeof contents, file) == 26);
    fclose(file);
    CHECK(!memcmp(contents, (int32_t[]){3, 2, 1, 1, 2}, 20) && !memcmp(contents + 20, "cbafed", 6));
    CHECK_FAILS(halide_debug_to_file(NULL, "no/such.npy", flipped), -13,
                "cannot write no/such.npy");
}
