/* The CUDA device, for programs that link a library built for a target with `cuda`.
 *
 * A program that passes ordinary host memory needs none of this. Names are those of Halide 21. */
#ifndef HALIDE_HALIDERUNTIMECUDA_H
#define HALIDE_HALIDERUNTIMECUDA_H

#ifndef HALIDE_HALIDERUNTIME_H
#include "HalideRuntime.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define HALIDE_RUNTIME_CUDA

/* For halide_copy_to_device, halide_device_malloc and the Buffer methods of the same names. */
const struct halide_device_interface_t *halide_cuda_device_interface(void);

/* Lends a buffer device memory that the program owns and will free. `pointer` is the CUdeviceptr of
 * the element at the buffer's mins, and the buffer's strides apply to it. */
int halide_cuda_wrap_device_ptr(void *user_context, struct halide_buffer_t *buffer,
                                uint64_t pointer);
int halide_cuda_detach_device_ptr(void *user_context, struct halide_buffer_t *buffer);
/* 0 if the buffer has no CUDA memory. */
uintptr_t halide_cuda_get_device_ptr(void *user_context, struct halide_buffer_t *buffer);

/* Freed device memory is kept for later calls. This gives it back to the driver. */
int halide_cuda_release_unused_device_allocations(void *user_context);

/* Pipelines run in the primary context of the GPU that halide_get_gpu_device names, on its default
 * stream. To choose others, define these three functions or set handlers for them. Each returns 0
 * or an error code, and every acquire that succeeds is followed by one release.
 *
 * Before destroying a context of your own, call halide_device_release while it is the one given. */
int halide_cuda_acquire_context(void *user_context, void **context, bool create);
int halide_cuda_release_context(void *user_context);
int halide_cuda_get_stream(void *user_context, void *context, void **stream);

typedef int (*halide_cuda_acquire_context_t)(void *user_context, void **context, bool create);
typedef int (*halide_cuda_release_context_t)(void *user_context);
typedef int (*halide_cuda_get_stream_t)(void *user_context, void *context, void **stream);

/* Each returns the previous handler. A null handler restores the default. */
halide_cuda_acquire_context_t halide_set_cuda_acquire_context(
    halide_cuda_acquire_context_t handler);
halide_cuda_release_context_t halide_set_cuda_release_context(
    halide_cuda_release_context_t handler);
halide_cuda_get_stream_t halide_set_cuda_get_stream(halide_cuda_get_stream_t handler);

#ifdef __cplusplus
}
#endif

#endif
