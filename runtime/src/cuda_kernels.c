/* Loads each module once for a context, and launches its kernels. */
#include "cuda_internal.h"

enum {
    /* A module is known by its first line, since the JIT may put other code at its address. */
    IDENTITY_BYTES = 32,
    DEFAULT_SHARED_BYTES = 48 * KIBIBYTE,
};

struct cuda_kernel {
    struct cuda_kernel *next;
    void *function;
    int64_t shared_bytes; /* the most that it may be launched with */
    char name[];
};

static struct cuda_module {
    struct cuda_module *next;
    void *context, *handle;
    struct cuda_kernel *kernels;
    char identity[IDENTITY_BYTES];
} * cuda_modules;

static int find_module(void *context, const char *ptx, struct cuda_module **found) {
    for (*found = cuda_modules; *found; *found = (*found)->next) {
        if ((*found)->context == context && !memcmp((*found)->identity, ptx, IDENTITY_BYTES)) {
            return 0;
        }
    }
    struct cuda_module *module = malloc(sizeof *module);
    if (!module) return CU_OUT_OF_MEMORY;
    *module = (struct cuda_module){.next = cuda_modules, .context = context};
    memcpy(module->identity, ptx, IDENTITY_BYTES);
    int result = driver.cuModuleLoadData(&module->handle, ptx);
    if (result) {
        free(module);
    } else {
        *found = cuda_modules = module;
    }
    return result;
}

static int find_kernel(struct cuda_module *module, const char *name, struct cuda_kernel **found) {
    for (*found = module->kernels; *found; *found = (*found)->next) {
        if (!strcmp((*found)->name, name)) return 0;
    }
    struct cuda_kernel *kernel = malloc(sizeof *kernel + strlen(name) + 1);
    if (!kernel) return CU_OUT_OF_MEMORY;
    *kernel = (struct cuda_kernel){.next = module->kernels, .shared_bytes = DEFAULT_SHARED_BYTES};
    strcpy(kernel->name, name);
    int result = driver.cuModuleGetFunction(&kernel->function, module->handle, name);
    if (result) {
        free(kernel);
    } else {
        *found = module->kernels = kernel;
    }
    return result;
}

static int prepare_kernel(const struct session *session, const char *ptx, const char *name,
                          int64_t shared_bytes, void **function) {
    struct cuda_module *module;
    struct cuda_kernel *kernel;
    const char *action = "load the kernel";
    os_lock(&cuda_mutex);
    int result = find_module(session->context, ptx, &module);
    if (!result) result = find_kernel(module, name, &kernel);
    if (!result && shared_bytes > kernel->shared_bytes) {
        action = "get enough shared memory from this GPU for the kernel";
        result = driver.cuFuncSetAttribute(kernel->function, CU_MAX_DYNAMIC_SHARED_BYTES,
                                           (int)min64(shared_bytes, INT32_MAX));
        if (!result) kernel->shared_bytes = shared_bytes;
    }
    if (!result) *function = kernel->function;
    os_unlock(&cuda_mutex);
    return check_driver(session->frame, result, halide_error_code_gpu_device_error, action, name);
}

static void unload_kernels(void *context) {
    os_lock(&cuda_mutex);
    for (struct cuda_module **link = &cuda_modules, *module; (module = *link);) {
        if (module->context != context) {
            link = &module->next;
            continue;
        }
        *link = module->next;
        driver.cuModuleUnload(module->handle);
        for (struct cuda_kernel *kernel; (kernel = module->kernels); free(kernel)) {
            module->kernels = kernel->next;
        }
        free(module);
    }
    os_unlock(&cuda_mutex);
}

static int start_kernel(void *function, void *stream, const int64_t *shape, int64_t count,
                        const int64_t *words) {
    /* The driver reads each value's own size, which is the start of a little-endian word. */
    void *values[count + 1];
    for (int64_t i = 0; i < count; i++) values[i] = (void *)&words[i];
    return driver.cuLaunchKernel(function, (unsigned)shape[0], (unsigned)shape[1],
                                 (unsigned)shape[2], (unsigned)shape[3], 1, 1, (unsigned)shape[4],
                                 stream, values, NULL);
}

EXPORT int halogen_cuda_launch(halogen_frame *frame, const char *ptx, const char *kernel,
                               const int64_t *shape, int64_t count, const int64_t *words) {
    if (shape[0] <= 0 || shape[1] <= 0 || shape[2] <= 0) return 0;
    struct session session;
    void *function = NULL;
    int error = session_open(&session, frame);
    if (error) return error;
    error = prepare_kernel(&session, ptx, kernel, shape[4], &function);
    if (!error) {
        error = check_driver(frame, start_kernel(function, session.stream, shape, count, words),
                             halide_error_code_device_run_failed, "launch the kernel", kernel);
    }
    return session_close(&session, error);
}
