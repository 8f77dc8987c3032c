/* Floats as text, with six digits after the point.
 *
 * printf would follow the program's locale, and MSVC and MinGW share no symbol for it. */
#include "internal.h"

enum { FRACTION_DIGITS = 6 };

/* The number digits[count - 1] ... digits[0] / 10^scale. A double has at most 767 digits. */
struct decimal {
    uint8_t digits[770];
    int count, scale;
};

static int digit_at(const struct decimal *number, int place) {
    return place >= 0 && place < number->count ? number->digits[place] : 0;
}

/* Multiplies the digits from `place` up by `factor`, and adds `carry` there. */
static void multiply_add(struct decimal *number, int place, unsigned factor, uint64_t carry) {
    for (; place < number->count || carry; place++, carry /= 10) {
        carry += factor * (unsigned)digit_at(number, place);
        number->digits[place] = (uint8_t)(carry % 10);
    }
    if (place > number->count) number->count = place;
}

/* To nearest, and ties to even. The digits below `place` then mean nothing. */
static void round_at(struct decimal *number, int place) {
    int first_dropped = digit_at(number, place - 1);
    bool tips_up = digit_at(number, place) % 2;
    for (int i = 0; i < place - 1; i++) tips_up |= digit_at(number, i) != 0;
    if (first_dropped > 5 || (first_dropped == 5 && tips_up)) multiply_add(number, place, 1, 1);
}

static void text_add_float(struct text *text, int64_t bits, bool scientific) {
    const uint64_t leading_one = (uint64_t)1 << 52, fraction = (uint64_t)bits & (leading_one - 1);
    const int biased = bits >> 52 & 2047;
    if (biased == 2047) {
        text_add(text, fraction ? "nan" : bits < 0 ? "-inf" : "inf");
        return;
    }
    struct decimal number = {.count = 0};
    multiply_add(&number, 0, 1, biased ? leading_one + fraction : fraction);
    int power = number.count ? (biased ? biased : 1) - 1075 : 0;
    for (; power > 0; power--) multiply_add(&number, 0, 2, 0);
    for (; power < 0; power++, number.scale++) multiply_add(&number, 0, 5, 0);

    round_at(&number, (scientific ? number.count - 1 : number.scale) - FRACTION_DIGITS);
    int units = scientific && number.count ? number.count - 1 : number.scale;
    if (bits < 0) text_add(text, "-");
    for (int place = (int)max64(units, number.count - 1); place >= units - FRACTION_DIGITS;
         place--) {
        text_append(text, &"0123456789"[digit_at(&number, place)], 1);
        if (place == units) text_add(text, ".");
    }
    if (!scientific) return;
    int64_t exponent = abs64(units - number.scale);
    text_add(text, units < number.scale ? "e-" : "e+");
    text_format(text, exponent < 10 ? "0%d" : "%d", &exponent);
}
