/* What the CUDA source files use of the driver and of each other. */
#ifndef HALOGEN_CUDA_INTERNAL_H
#define HALOGEN_CUDA_INTERNAL_H

#include "HalideRuntimeCuda.h"
#include "cuda_abi.h"
#include "internal.h"

/* ---- The driver, as cuda.h declares it. Handles are pointers, and results are ints. */

enum {
    CU_OUT_OF_MEMORY = 2,
    CU_MEMORY_HOST = 1,
    CU_MEMORY_DEVICE = 2,
    CU_CAPABILITY_MAJOR = 75,
    CU_CAPABILITY_MINOR = 76,
    CU_MAX_DYNAMIC_SHARED_BYTES = 8,
};

struct cu_copy_2d {
    struct cu_copy_side {
        size_t x, y;
        int memory_type;
        void *host;
        uint64_t device;
        void *array;
        size_t pitch;
    } from, to;
    size_t width, height;
};

#define DRIVER_FUNCTIONS(X)                                                               \
    X(cuInit, unsigned)                                                                   \
    X(cuGetErrorString, int, const char **)                                               \
    X(cuDeviceGet, int *, int)                                                            \
    X(cuDeviceGetAttribute, int *, int, int)                                              \
    X(cuDevicePrimaryCtxRetain, void **, int)                                             \
    X(cuDevicePrimaryCtxRelease_v2, int)                                                  \
    X(cuCtxPushCurrent_v2, void *)                                                        \
    X(cuCtxPopCurrent_v2, void **)                                                        \
    X(cuCtxGetDevice, int *)                                                              \
    X(cuCtxSynchronize, void)                                                             \
    X(cuStreamSynchronize, void *)                                                        \
    X(cuModuleLoadData, void **, const void *)                                            \
    X(cuModuleUnload, void *)                                                             \
    X(cuModuleGetFunction, void **, void *, const char *)                                 \
    X(cuFuncSetAttribute, void *, int, int)                                               \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, void *, void **, void **)                                                 \
    X(cuMemAlloc_v2, uint64_t *, size_t)                                                  \
    X(cuMemFree_v2, uint64_t)                                                             \
    X(cuMemcpyHtoDAsync_v2, uint64_t, const void *, size_t, void *)                       \
    X(cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, void *)                             \
    X(cuMemcpyDtoDAsync_v2, uint64_t, uint64_t, size_t, void *)                           \
    X(cuMemcpy2DAsync_v2, const struct cu_copy_2d *, void *)

static struct {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
} driver;

/* Guards the driver's table, the primary contexts, the pool and the loaded kernels. It is never
 * held while calling the program's own functions. */
static os_mutex cuda_mutex = OS_MUTEX_INIT;

/* ---- cuda_driver.c */

/* A time for which a context is current on this thread. */
struct session {
    halogen_frame *frame;
    void *context, *stream;
};

static int session_open(struct session *session, halogen_frame *frame);
/* Returns `error`, or any error of its own if that is 0. */
static int session_close(struct session *session, int error);
/* Unless the driver's result is 0, reports "could not ACTION SUBJECT" and returns the code. */
static int check_driver(halogen_frame *frame, int result, int code, const char *action,
                        const char *subject);
/* Frees the kernels and the idle memory of a context, and lets go of it if nothing else is left. */
static void vacate_context(void *context);

/* ---- cuda_pool.c */

static int device_acquire(struct session *session, uint64_t bytes, const char *name,
                          uint64_t *address);
/* Takes back the block that holds the address, if the pool gave it out. */
static void device_release(uint64_t address, void *stream);
/* Frees what is kept for a context, and says whether it still has blocks in use. */
static bool device_trim(void *context);

/* ---- cuda_copy.c */

/* The address of a buffer's element at its mins. */
struct place {
    uint64_t address;
    bool is_device;
};

/* These wait for the copy to end, and return the driver's result. */
static int copy_bytes(struct session *session, struct place to, struct place from, uint64_t bytes);
/* Copies every element of `to`, which `from` covers. */
static int copy_elements(struct session *session, const halide_buffer_t *to, bool to_device,
                         const halide_buffer_t *from, bool from_device);

/* ---- cuda_interface.c */

enum { HOST_DIRTY = halide_buffer_flag_host_dirty, DEVICE_DIRTY = halide_buffer_flag_device_dirty };

static int buffer_allocate(struct session *session, halide_buffer_t *buffer, const char *name);
/* Reports a failed copy. */
static int check_copy(halogen_frame *frame, int result, bool to_device, const char *name);

/* ---- cuda_kernels.c */

static void unload_kernels(void *context);

#endif
