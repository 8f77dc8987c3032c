/* Loads the driver on first use, and makes a context current around each piece of work. */
#include <dlfcn.h>

#include "cuda_internal.h"

enum { MOST_GPUS = 64 };

static atomic_bool is_driver_loaded;
static struct {
    void *context;
    int device;
} primaries[MOST_GPUS];

static COLD int report_driver(halogen_frame *frame, int result, int code, const char *action,
                              const char *subject) {
    const char *reason = NULL;
    driver.cuGetErrorString(result, &reason);
    return halogen_fail(frame, code, "could not %s %s: %s (CUDA error %d).",
                        WORDS(string_word(action), string_word(subject),
                              string_word(reason ? reason : "unknown error"), result));
}

static int check_driver(halogen_frame *frame, int result, int code, const char *action,
                        const char *subject) {
    return result ? report_driver(frame, result, code, action, subject) : 0;
}

/* Returns what went wrong, or null. */
static const char *find_driver_functions(void) {
    if (driver.cuMemcpy2DAsync_v2) return NULL; /* the last of them */
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) return dlerror();
#define FIND(name, ...) \
    if (!(*(void **)&driver.name = dlsym(library, #name))) return "it is too old to have " #name;
    DRIVER_FUNCTIONS(FIND)
#undef FIND
    return NULL;
}

/* Unloading a library must free what it has on the GPU. Exit need not, and by then the driver may
 * have shut down. Only at exit do the functions that are registered for it precede destructors. */
static bool has_destructors; /* which the JIT would not run */
static bool has_run_exit_functions, is_unloading;

__attribute__((constructor)) static void note_loading(void) { has_destructors = true; }
__attribute__((destructor)) static void note_ending(void) {
    is_unloading = !has_run_exit_functions;
}
static void note_exit(void *unused) { (void)unused, has_run_exit_functions = true; }

static void watch_exit(void) {
    extern int __cxa_atexit(void (*)(void *), void *, void *);
    extern void *__dso_handle;
    if (has_destructors) __cxa_atexit(note_exit, NULL, &__dso_handle);
}

LAST_DESTRUCTOR static void vacate_primary_contexts(void) {
    if (!is_unloading || !is_driver_loaded) return;
    for (int index = 0; index < MOST_GPUS; index++) vacate_context(primaries[index].context);
}

static int load_driver(halogen_frame *frame) {
    if (is_driver_loaded) return 0;
    os_lock(&cuda_mutex);
    const char *problem = find_driver_functions();
    int result = problem ? 0 : driver.cuInit(0);
    if (!problem && !result && !is_driver_loaded) {
        watch_exit();
        is_driver_loaded = true;
    }
    os_unlock(&cuda_mutex);
    if (problem) {
        return halogen_fail(frame, halide_error_code_gpu_device_error,
                            "could not load NVIDIA's driver: %s. Install it, or use a target "
                            "without cuda.",
                            WORDS(string_word(problem)));
    }
    return check_driver(frame, result, halide_error_code_gpu_device_error, "find", "a GPU");
}

static int acquire_primary_context(halogen_frame *frame, void **context, bool create) {
    int index = (int)max64(halide_get_gpu_device(frame->user_context), 0), result = 0;
    *context = NULL;
    if (!create && !is_driver_loaded) return 0;
    int error = load_driver(frame);
    if (error) return error;
    if (index < MOST_GPUS) {
        os_lock(&cuda_mutex);
        if (create && !primaries[index].context) {
            int *device = &primaries[index].device;
            result = driver.cuDeviceGet(device, index);
            if (!result) result = driver.cuDevicePrimaryCtxRetain(context, *device);
            if (!result) primaries[index].context = *context;
        }
        *context = primaries[index].context;
        os_unlock(&cuda_mutex);
    }
    if (*context || !create) return 0;
    return halogen_fail(frame, halide_error_code_gpu_device_error,
                        "could not open GPU %d (CUDA error %d). HL_GPU_DEVICE and "
                        "halide_set_gpu_device choose the GPU, counting from 0.",
                        WORDS(index, result));
}

static void release_primary_context(void *context) {
    os_lock(&cuda_mutex);
    for (int index = 0; index < MOST_GPUS; index++) {
        if (primaries[index].context != context) continue;
        driver.cuDevicePrimaryCtxRelease_v2(primaries[index].device);
        primaries[index].context = NULL;
    }
    os_unlock(&cuda_mutex);
}

static void vacate_context(void *context) {
    void *popped;
    if (!context || driver.cuCtxPushCurrent_v2(context) != 0) return;
    driver.cuCtxSynchronize();
    unload_kernels(context);
    driver.cuCtxPopCurrent_v2(&popped);
    if (!device_trim(context)) release_primary_context(context);
}

static int halide_default_cuda_acquire_context(void *user_context, void **context, bool create) {
    return acquire_primary_context(OUTSIDE_PIPELINE(user_context), context, create);
}

static int halide_default_cuda_release_context(void *user_context) {
    (void)user_context;
    return 0;
}

static int halide_default_cuda_get_stream(void *user_context, void *context, void **stream) {
    (void)user_context, (void)context;
    *stream = NULL;
    return 0;
}

HOOK(cuda_acquire_context, halide_cuda_acquire_context_t, halide_set_cuda_acquire_context)
HOOK(cuda_release_context, halide_cuda_release_context_t, halide_set_cuda_release_context)
HOOK(cuda_get_stream, halide_cuda_get_stream_t, halide_set_cuda_get_stream)

static int call_acquire_hook(void *user_context, void **context, bool create) {
    return current_cuda_acquire_context()(user_context, context, create);
}

EXPORT int halide_cuda_acquire_context(void *user_context, void **context, bool create)
    __attribute__((alias("call_acquire_hook")));

EXPORT int halide_cuda_release_context(void *user_context) {
    return current_cuda_release_context()(user_context);
}

EXPORT int halide_cuda_get_stream(void *user_context, void *context, void **stream) {
    return current_cuda_get_stream()(user_context, context, stream);
}

static int check_hook(halogen_frame *frame, int error, const char *hook) {
    if (!error) return 0;
    return halogen_fail(frame, error, "%s returned %d.", WORDS(string_word(hook), error));
}

static int acquire_context(halogen_frame *frame, void **context) {
    /* The default is called directly, so that its message can name the pipeline. */
    if (halide_cuda_acquire_context == call_acquire_hook && !cuda_acquire_context_hook) {
        return acquire_primary_context(frame, context, true);
    }
    int error = load_driver(frame);
    if (error) return error;
    error = halide_cuda_acquire_context(frame->user_context, context, true);
    return check_hook(frame, error, "halide_cuda_acquire_context");
}

static int session_open(struct session *session, halogen_frame *frame) {
    *session = (struct session){.frame = frame};
    int error = acquire_context(frame, &session->context);
    if (error) return error;
    error = check_driver(frame, driver.cuCtxPushCurrent_v2(session->context),
                         halide_error_code_gpu_device_error, "use", "the CUDA context");
    if (error) {
        halide_cuda_release_context(frame->user_context);
        return error;
    }
    error = halide_cuda_get_stream(frame->user_context, session->context, &session->stream);
    return error ? session_close(session, check_hook(frame, error, "halide_cuda_get_stream")) : 0;
}

static int session_close(struct session *session, int error) {
    void *popped;
    driver.cuCtxPopCurrent_v2(&popped);
    int released = halide_cuda_release_context(session->frame->user_context);
    return error ? error : check_hook(session->frame, released, "halide_cuda_release_context");
}
