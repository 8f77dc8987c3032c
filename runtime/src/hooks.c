/* The functions that a program may replace, and their setters. */
#include "internal.h"

/* Declares NAME_hook, which is null while the default is in use, and its setter. */
#define HOOK(name, type, setter)                                \
    static _Atomic(type) name##_hook;                           \
    EXPORT type setter(type handler) {                          \
        type previous = atomic_exchange(&name##_hook, handler); \
        return previous ? previous : halide_default_##name;     \
    }                                                           \
    __attribute__((unused)) static type current_##name(void) {  \
        type handler = name##_hook;                             \
        return handler ? handler : halide_default_##name;       \
    }

HOOK(print, halide_print_t, halide_set_custom_print)
HOOK(error, halide_error_handler_t, halide_set_error_handler)
HOOK(malloc, halide_malloc_t, halide_set_custom_malloc)
HOOK(free, halide_free_t, halide_set_custom_free)
HOOK(do_par_for, halide_do_par_for_t, halide_set_custom_do_par_for)
HOOK(do_task, halide_do_task_t, halide_set_custom_do_task)
HOOK(trace, halide_trace_t, halide_set_custom_trace)
HOOK(can_use_target_features, halide_can_use_target_features_t,
     halide_set_custom_can_use_target_features)

EXPORT void halide_print(void *user_context, const char *text) {
    current_print()(user_context, text);
}

EXPORT void halide_error(void *user_context, const char *message) {
    current_error()(user_context, message);
}

EXPORT void *halide_malloc(void *user_context, size_t bytes) {
    return current_malloc()(user_context, bytes);
}

EXPORT void halide_free(void *user_context, void *block) { current_free()(user_context, block); }

EXPORT int halide_do_par_for(void *user_context, halide_task_t task, int min, int extent,
                             uint8_t *closure) {
    return current_do_par_for()(user_context, task, min, extent, closure);
}

EXPORT int halide_default_do_task(void *user_context, halide_task_t task, int index,
                                  uint8_t *closure) {
    return task(user_context, index, closure);
}

EXPORT int halide_do_task(void *user_context, halide_task_t task, int index, uint8_t *closure) {
    /* This runs for every task, so it does what the default would, without the call. */
    halide_do_task_t handler = do_task_hook;
    return UNLIKELY(handler) ? handler(user_context, task, index, closure)
                             : task(user_context, index, closure);
}

EXPORT int32_t halide_trace(void *user_context, const halide_trace_event_t *event) {
    return current_trace()(user_context, event);
}

EXPORT int halide_can_use_target_features(int count, const uint64_t *features) {
    return current_can_use_target_features()(count, features);
}
