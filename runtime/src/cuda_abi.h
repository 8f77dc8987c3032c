/* What generated code calls for a target with `cuda`. The conventions are those of halogen_abi.h.
 */
#ifndef HALOGEN_CUDA_ABI_H
#define HALOGEN_CUDA_ABI_H

#include "halogen_abi.h"

/* halogen_check_buffers, but data may be on the device. */
int halogen_cuda_check_buffers(halogen_frame *frame, void **arguments, int64_t *is_query);
/* halogen_check_overlap, for host memory and then for device memory. */
int halogen_cuda_check_overlap(halogen_frame *frame, void **arguments, const char *sharing);

/* ---- A mirror pairs an array with its copy on the device, and knows which side is newer. It is a
 * block of the frame's scratch, and is freed with any device memory that it took.
 *
 * A buffer that has device memory keeps it, and its dirty flags are obeyed. Any other buffer is
 * taken to be current on the host, and is left with no device memory. */
struct halogen_mirror;

/* `is_blank` says that what the array holds now will never be read. */
int halogen_cuda_mirror_buffer(halogen_frame *frame, halide_buffer_t *buffer, int64_t is_blank,
                               const char *name, struct halogen_mirror **mirror);
/* `host` is null if only kernels use the array. */
int halogen_cuda_mirror_memory(halogen_frame *frame, void *host, int64_t bytes, int64_t is_blank,
                               const char *name, struct halogen_mirror **mirror);

/* Each brings one side up to date, and if `writes` notes that the other is about to be stale. */
int halogen_cuda_use_on_host(halogen_frame *frame, struct halogen_mirror *mirror, int64_t writes);
int halogen_cuda_use_on_device(halogen_frame *frame, struct halogen_mirror *mirror, int64_t writes,
                               uint64_t *address);
/* Brings an output to the host, unless the caller put it on the device. */
int halogen_cuda_deliver(halogen_frame *frame, struct halogen_mirror *mirror);
void halogen_cuda_release(halogen_frame *frame, struct halogen_mirror *mirror);

/* ---- Kernels */

/* `ptx` starts with a line that identifies it. `shape` holds the blocks in x, y and z, the threads
 * in a block and its bytes of shared memory. Each of the `count` words is a parameter. */
int halogen_cuda_launch(halogen_frame *frame, const char *ptx, const char *kernel,
                        const int64_t *shape, int64_t count, const int64_t *words);

#endif
