/* Func.debug_to_file. */
#include "../tools/halogen_array_formats.h"
#include "internal.h"

EXPORT int halogen_write_debug_file(halogen_frame *frame, const char *path,
                                    const halide_buffer_t *buffer) {
    const char *problem = halogen_write_array(path, buffer);
    if (!problem) return 0;
    return halogen_fail(frame, halide_error_code_debug_to_file_failed,
                        "debug_to_file cannot write %s: %s.",
                        WORDS(string_word(path), string_word(problem)));
}

EXPORT int32_t halide_debug_to_file(void *user_context, const char *path, halide_buffer_t *buffer) {
    int error = halide_copy_to_host(user_context, buffer);
    return error ? error : halogen_write_debug_file(OUTSIDE_PIPELINE(user_context), path, buffer);
}
