/* Builds the text of prints and errors, and delivers it. */
#include "internal.h"

static void text_start(struct text *text) {
    text->characters = text->first_characters;
    text->capacity = sizeof text->first_characters;
    text->is_cut_short = false;
    text->characters[text->length = 0] = '\0';
}

static void text_end(struct text *text) {
    if (text->characters != text->first_characters) free(text->characters);
}

/* Without memory the text is cut short, so that running out can itself be reported. */
static void text_append(struct text *text, const void *data, size_t bytes) {
    if (bytes >= text->capacity - text->length) {
        size_t capacity = 2 * (text->length + bytes);
        char *larger = malloc(capacity);
        if (larger) {
            memcpy(larger, text->characters, text->length);
            text_end(text);
            text->characters = larger;
            text->capacity = capacity;
        } else {
            bytes = text->capacity - text->length - 1;
            text->is_cut_short = true;
        }
    }
    if (bytes) memcpy(text->characters + text->length, data, bytes);
    text->characters[text->length += bytes] = '\0';
}

static void text_add(struct text *text, const char *string) {
    text_append(text, string, strlen(string));
}

static void text_add_unsigned(struct text *text, uint64_t value, unsigned base) {
    char digits[20];
    size_t first = sizeof digits;
    do digits[--first] = "0123456789abcdef"[value % base];
    while (value /= base);
    text_append(text, digits + first, sizeof digits - first);
}

static void text_add_type(struct text *text, halide_type_t type) {
    static const char names[][8] = {"int", "uint", "float", "handle", "bfloat"};
    if (type.code == halide_type_uint && type.bits == 1) {
        text_add(text, "bool");
    } else {
        text_add(text, type.code < COUNT_OF(names) ? names[type.code] : "invalid");
        text_add_unsigned(text, type.bits, 10);
    }
    if (type.lanes != 1) text_format(text, "x%u", WORDS(type.lanes));
}

static void text_add_value(struct text *text, char conversion, int64_t value) {
    switch (conversion) {
    case 'd':
        if (value < 0) text_add(text, "-");
        text_add_unsigned(text, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
        break;
    case 'u': text_add_unsigned(text, (uint64_t)value, 10); break;
    case 'f':
    case 'e': text_add_float(text, value, conversion == 'e'); break;
    case 'b': text_add(text, value ? "true" : "false"); break;
    case 's': text_add(text, value ? (const char *)(uintptr_t)value : "(null)"); break;
    case 't': text_add_type(text, type_from_word(value)); break;
    case 'p':
        text_add(text, "0x");
        text_add_unsigned(text, (uintptr_t)value, 16);
        break;
    }
}

static void text_format(struct text *text, const char *format, const int64_t *values) {
    for (const char *mark; (mark = strchr(format, '%')) && mark[1]; format = mark + 2) {
        text_append(text, format, (size_t)(mark - format));
        if (mark[1] == '%') {
            text_add(text, "%");
        } else {
            text_add_value(text, mark[1], *values++);
        }
    }
    text_add(text, format);
}

static void text_send_to_print(struct text *text, void *user_context) {
    halide_print(user_context, text->characters);
    text_end(text);
}

static bool text_send_to_file(struct text *text, int descriptor) {
    bool written = !text->is_cut_short && os_write(descriptor, text->characters, text->length);
    text_end(text);
    return written;
}

static void error_start(struct text *text, const halogen_frame *frame) {
    text_start(text);
    if (frame->metadata) text_format(text, "%s: ", WORDS(string_word(frame->metadata->name)));
}

static int error_send(struct text *text, const halogen_frame *frame, int code) {
    halide_error(frame->user_context, text->characters);
    text_end(text);
    return code;
}

EXPORT COLD int halogen_fail(halogen_frame *frame, int64_t code, const char *format,
                             const int64_t *values) {
    struct text text;
    error_start(&text, frame);
    text_format(&text, format, values);
    return error_send(&text, frame, (int)code);
}

EXPORT void halogen_print(halogen_frame *frame, const char *format, const int64_t *values) {
    struct text text;
    text_start(&text);
    text_format(&text, format, values);
    text_send_to_print(&text, frame->user_context);
}

EXPORT void halide_default_print(void *user_context, const char *text) {
    (void)user_context;
    os_log(text);
}

EXPORT void halide_default_error(void *user_context, const char *message) {
    struct text text;
    text_start(&text);
    text_add(&text, "Error: ");
    text_add(&text, message);
    if (text.characters[text.length - 1] != '\n') text_add(&text, "\n");
    text_send_to_print(&text, user_context);
}
