/* Trace events, as lines of text or as packets in a file. */
#include "internal.h"

enum { TRACE_FILE_UNDECIDED = -1 };

static int trace_file = TRACE_FILE_UNDECIDED;
static bool owns_trace_file;

/* Call with LOCK_TRACE. */
static void replace_trace_file(int descriptor) {
    if (owns_trace_file) os_close(trace_file);
    owns_trace_file = false;
    trace_file = descriptor;
}

EXPORT void halide_set_trace_file(int descriptor) {
    lock(LOCK_TRACE);
    replace_trace_file(descriptor);
    unlock(LOCK_TRACE);
}

EXPORT int halide_shutdown_trace(void) {
    lock(LOCK_TRACE);
    if (owns_trace_file || trace_file == 0) replace_trace_file(TRACE_FILE_UNDECIDED);
    unlock(LOCK_TRACE);
    return 0;
}

EXPORT int halide_get_trace_file(void *user_context) {
    const char *path = NULL;
    lock(LOCK_TRACE);
    if (trace_file < 0) {
        path = getenv("HL_TRACE_FILE");
        trace_file = path && *path ? (int)max64(os_open_to_append(path), 0) : 0;
        owns_trace_file = trace_file > 0;
    }
    int descriptor = trace_file;
    unlock(LOCK_TRACE);
    if (path && *path && !descriptor) {
        halogen_fail(OUTSIDE_PIPELINE(user_context), halide_error_code_trace_failed,
                     "cannot open %s, which HL_TRACE_FILE names. The trace is printed instead.",
                     WORDS(string_word(path)));
    }
    return descriptor;
}

EXPORT float halide_float16_bits_to_float(uint16_t bits) {
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    uint32_t wide = (exponent == 31 ? 255 : exponent + 127 - 15) << 23 | fraction << 13;
    float magnitude = (float)fraction * 0x1p-24f;
    if (exponent) memcpy(&magnitude, &wide, sizeof magnitude);
    return bits >> 15 ? -magnitude : magnitude;
}

EXPORT double halide_float16_bits_to_double(uint16_t bits) {
    return halide_float16_bits_to_float(bits);
}

static void add_element(struct text *text, halide_type_t type, const void *element) {
    union {
        uint64_t bits;
        int64_t word;
        float f32;
        double f64;
    } value = {0};
    int bytes = (int)min64(element_bytes(type), sizeof value), unused_bits = 64 - 8 * bytes;
    memcpy(&value, element, (size_t)bytes);
    const char *format = type.code == halide_type_handle ? "%p" : "%u";
    if (type.code == halide_type_int) {
        value.word = (int64_t)(value.bits << unused_bits) >> unused_bits;
        format = "%d";
    } else if (type.code == halide_type_float || type.code == halide_type_bfloat) {
        if (type.code == halide_type_bfloat) {
            value.bits <<= 16;
        } else if (bytes == 2) {
            value.f32 = halide_float16_bits_to_float((uint16_t)value.bits);
        }
        if (bytes < 8) value.f64 = value.f32;
        format = bytes == 4 ? "%f" : "%e";
    }
    text_format(text, format, &value.word);
}

/* A vector event has all the lanes of one coordinate together. */
static void add_coordinates(struct text *text, const halide_trace_event_t *event, int lanes) {
    for (int i = 0; i < event->dimensions; i++) {
        if (i > 0) text_add(text, ", ");
        if (lanes > 1 && i % lanes == 0) text_add(text, "<");
        text_format(text, "%d", WORDS(event->coordinates[i]));
        if (lanes > 1 && i % lanes == lanes - 1) text_add(text, ">");
    }
}

static void print_event(void *user_context, const halide_trace_event_t *event) {
    static const char names[][18] = {
        "Load",    "Store",       "Begin realization", "End realization", "Produce", "End produce",
        "Consume", "End consume", "Begin pipeline",    "End pipeline",    "Tag"};
    bool has_value = event->event <= halide_trace_store;
    int lanes = has_value ? event->type.lanes : 1;
    struct text text;
    text_start(&text);
    text_add(&text, (size_t)event->event < COUNT_OF(names) ? names[event->event] : "Event");
    text_format(&text, " %s.%d(", WORDS(string_word(event->func), event->value_index));
    add_coordinates(&text, event, lanes);
    text_add(&text, ")");
    for (int lane = 0; has_value && lane < lanes; lane++) {
        text_add(&text, lane > 0 ? ", " : lanes > 1 ? " = <" : " = ");
        add_element(&text, event->type, (char *)event->value + lane * element_bytes(event->type));
    }
    if (lanes > 1) text_add(&text, ">");
    if (event->trace_tag && *event->trace_tag) {
        text_format(&text, " tag = \"%s\"", WORDS(string_word(event->trace_tag)));
    }
    text_add(&text, "\n");
    text_send_to_print(&text, user_context);
}

static bool write_packet(int descriptor, const halide_trace_event_t *event, int32_t id) {
    const char *tag = event->trace_tag ? event->trace_tag : "";
    halide_trace_packet_t head = {
        0, id, event->type, event->event, event->parent_id, event->value_index, event->dimensions};
    struct text packet;
    text_start(&packet);
    text_append(&packet, &head, sizeof head);
    text_append(&packet, event->coordinates, (size_t)event->dimensions * sizeof(int32_t));
    for (int i = 0; i < element_bytes(event->type) * event->type.lanes; i++) {
        text_append(&packet, event->value ? (const char *)event->value + i : "", 1);
    }
    text_append(&packet, event->func, strlen(event->func) + 1);
    text_append(&packet, tag, strlen(tag) + 1);
    text_append(&packet, "\0\0\0", -packet.length & 3);
    head.size = (uint32_t)packet.length;
    memcpy(packet.characters, &head, sizeof head);
    lock(LOCK_TRACE);
    bool written = text_send_to_file(&packet, descriptor);
    if (!written) replace_trace_file(0);
    unlock(LOCK_TRACE);
    return written;
}

EXPORT int32_t halide_default_trace(void *user_context, const halide_trace_event_t *event) {
    static _Atomic uint32_t events_seen;
    int32_t id = (int32_t)(events_seen++ % INT32_MAX) + 1;
    int descriptor = halide_get_trace_file(user_context);
    if (descriptor <= 0) {
        print_event(user_context, event);
    } else if (!write_packet(descriptor, event, id)) {
        halogen_fail(OUTSIDE_PIPELINE(user_context), halide_error_code_trace_failed,
                     "cannot write to the trace file. The rest is printed instead.", NULL);
    }
    return id;
}

EXPORT void halogen_trace(halogen_frame *frame, const char *func, int64_t event, int64_t parent,
                          int64_t type, int64_t value, int64_t value_index,
                          const int64_t *coordinates, int64_t dimensions, const char *tag,
                          int64_t *id) {
    struct text text;
    if (tag) {
        text_start(&text);
        text_add(&text, tag);
        for (int i = 0; i < dimensions; i++) text_format(&text, " %d", coordinates + i);
        tag = text.characters;
        dimensions = 0;
    }
    int32_t narrow[128]; /* a min and an extent for more dimensions than a Func can have */
    dimensions = min64(dimensions, COUNT_OF(narrow));
    for (int i = 0; i < dimensions; i++) narrow[i] = (int32_t)coordinates[i];
    halide_trace_event_t record = {.func = func,
                                   .value = &value,
                                   .coordinates = narrow,
                                   .trace_tag = tag,
                                   .type = type_from_word(type),
                                   .event = (enum halide_trace_event_code_t)event,
                                   .parent_id = (int32_t)parent,
                                   .value_index = (int32_t)value_index,
                                   .dimensions = (int32_t)dimensions};
    int32_t result = halide_trace(frame->user_context, &record);
    if (id) *id = result;
    if (tag) text_end(&text);
}
