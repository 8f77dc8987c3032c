/* `PROGRAM NAME` runs the case that TEST(NAME) defines, and exits with 0 if it passes. */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "halogen_abi.h"

void register_test(const char *name, void (*run)(void));

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) { register_test(#name, name); } \
    static void name(void)

_Noreturn void fail_at(const char *file, int line, const char *condition);
#define CHECK(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, #condition))

/* Checks that exactly one error was reported since the last such check, and that it has `text`. */
bool took_error(const char *text);
#define CHECK_FAILS(call, code, text) (CHECK((call) == (code)), CHECK(took_error(text)))
void forget_errors(void);

/* What halide_print has been given since the last call. */
const char *take_printed(void);

void seed_random(uint64_t seed);
/* From low to high inclusive. */
int64_t random_between(int64_t low, int64_t high);

/* demo(image: uint8[2], gain: float32, result: uint8[2]) */
extern const halide_filter_metadata_t demo;
#define FRAME (&(halogen_frame){.metadata = &demo})
#define UINT(bits) ((halide_type_t){halide_type_uint, bits, 1})
#define WORDS(...) ((const int64_t[]){__VA_ARGS__})

/* The arguments after `memory` are a {min, extent, stride} for each dimension. */
#define BUFFER(element, memory, ...)                                                            \
    (&(halide_buffer_t){                                                                        \
        .host = (uint8_t *)(memory),                                                            \
        .type = element,                                                                        \
        .dimensions = sizeof((halide_dimension_t[]){__VA_ARGS__}) / sizeof(halide_dimension_t), \
        .dim = (halide_dimension_t[]){__VA_ARGS__}})

#endif
