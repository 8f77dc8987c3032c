/* Halide's device interface for CUDA.
 *
 * A buffer's `device` is the address of the element at its mins, and its strides are the same on
 * both sides. */
#include "cuda_internal.h"

static const halide_device_interface_t cuda_interface;
static const char A_BUFFER[] = "a buffer";

/* The buffer's bytes, counted from the element at its mins. */
static struct byte_range byte_offsets(const halide_buffer_t *buffer) {
    halide_buffer_t shape = *buffer;
    shape.host = NULL;
    return host_bytes(&shape);
}

static int buffer_allocate(struct session *session, halide_buffer_t *buffer, const char *name) {
    if (buffer->device) return 0;
    struct byte_range range = byte_offsets(buffer);
    uint64_t block;
    int error = device_acquire(session, range.end - range.begin, name, &block);
    if (error) return error;
    buffer->device = block - range.begin;
    buffer->device_interface = &cuda_interface;
    return 0;
}

static int check_copy(halogen_frame *frame, int result, bool to_device, const char *name) {
    if (to_device) {
        return check_driver(frame, result, halide_error_code_copy_to_device_failed, "upload", name);
    }
    return check_driver(frame, result, halide_error_code_copy_to_host_failed, "compute or download",
                        name);
}

static int cuda_device_malloc(void *user_context, halide_buffer_t *buffer,
                              const halide_device_interface_t *device) {
    halogen_frame *frame = OUTSIDE_PIPELINE(user_context);
    struct session session;
    int error = check_move(user_context, "halide_device_malloc", buffer, device);
    if (error || (error = session_open(&session, frame))) return error;
    return session_close(&session, buffer_allocate(&session, buffer, A_BUFFER));
}

static int forget_device(void *user_context, halide_buffer_t *buffer) {
    (void)user_context;
    buffer->device = 0;
    buffer->device_interface = NULL;
    buffer->flags &= ~(uint64_t)DEVICE_DIRTY;
    return 0;
}

static int cuda_device_free(void *user_context, halide_buffer_t *buffer) {
    if (!buffer->device) return 0;
    /* The driver is left alone, because a static Buffer may outlive it. */
    void *context = NULL, *stream = NULL;
    if (halide_cuda_acquire_context(user_context, &context, false) == 0) {
        if (context) halide_cuda_get_stream(user_context, context, &stream);
        halide_cuda_release_context(user_context);
    }
    device_release(buffer->device, stream);
    return forget_device(user_context, buffer);
}

static int cuda_device_sync(void *user_context, halide_buffer_t *buffer) {
    (void)buffer;
    halogen_frame *frame = OUTSIDE_PIPELINE(user_context);
    struct session session;
    int error = session_open(&session, frame);
    if (error) return error;
    error = check_driver(frame, driver.cuStreamSynchronize(session.stream),
                         halide_error_code_device_sync_failed, "finish", "the GPU's work");
    return session_close(&session, error);
}

static void cuda_device_release(void *user_context, const halide_device_interface_t *device) {
    (void)device;
    void *context = NULL;
    if (!is_driver_loaded || halide_cuda_acquire_context(user_context, &context, false)) return;
    vacate_context(context);
    halide_cuda_release_context(user_context);
}

static int cuda_buffer_copy(void *user_context, halide_buffer_t *from,
                            const halide_device_interface_t *device, halide_buffer_t *to) {
    bool to_device = device;
    bool is_device_current = from->device && !(from->host && from->flags & HOST_DIRTY);
    bool from_device = is_device_current && (from != to || !to_device);
    if (!from_device && !to_device) return halide_buffer_copy(user_context, from, NULL, to);
    if (from == to && to_device && is_device_current) return 0;
    if ((!from_device && !from->host) || (!to_device && !to->host)) {
        return refuse_call(user_context, "halide_buffer_copy", halide_error_code_host_is_null,
                           "a buffer has no host memory");
    }
    halogen_frame *frame = OUTSIDE_PIPELINE(user_context);
    struct session session;
    int error = session_open(&session, frame);
    if (error) return error;
    bool was_on_device = to->device;
    if (to_device) error = buffer_allocate(&session, to, A_BUFFER);
    if (!error) {
        int result = copy_elements(&session, to, to_device, from, from_device);
        error = check_copy(frame, result, to_device, A_BUFFER);
    }
    if (!error) {
        to->flags &= ~(uint64_t)(HOST_DIRTY | DEVICE_DIRTY);
        if (from != to) to->flags |= to_device ? DEVICE_DIRTY : HOST_DIRTY;
    } else if (to->device && !was_on_device) {
        device_release(to->device, session.stream);
        forget_device(user_context, to);
    }
    return session_close(&session, error);
}

static int cuda_copy_to_host(void *user_context, halide_buffer_t *buffer) {
    int error = check_state(user_context, "halide_copy_to_host", buffer);
    if (error || !(buffer->flags & DEVICE_DIRTY)) return error;
    return cuda_buffer_copy(user_context, buffer, NULL, buffer);
}

/* A buffer that is new to the device is copied whatever its flags say. */
static int cuda_copy_to_device(void *user_context, halide_buffer_t *buffer,
                               const halide_device_interface_t *device) {
    int error = check_move(user_context, "halide_copy_to_device", buffer, device);
    if (error) return error;
    if (!buffer->host) return cuda_device_malloc(user_context, buffer, device);
    return cuda_buffer_copy(user_context, buffer, device, buffer);
}

static int cuda_device_and_host_malloc(void *user_context, halide_buffer_t *buffer,
                                       const halide_device_interface_t *device) {
    struct byte_range range = byte_offsets(buffer);
    uint8_t *block = halide_malloc(user_context, range.end - range.begin);
    if (!block) {
        return refuse_call(user_context, "halide_device_and_host_malloc",
                           halide_error_code_out_of_memory, "out of memory");
    }
    int error = cuda_device_malloc(user_context, buffer, device);
    if (error) {
        halide_free(user_context, block);
    } else {
        buffer->host = (uint8_t *)((uintptr_t)block - range.begin);
    }
    return error;
}

static int cuda_device_and_host_free(void *user_context, halide_buffer_t *buffer) {
    if (buffer->host) halide_free(user_context, (void *)host_bytes(buffer).begin);
    buffer->host = NULL;
    buffer->flags &= ~(uint64_t)HOST_DIRTY;
    return cuda_device_free(user_context, buffer);
}

static int share_device(const halide_buffer_t *whole, halide_buffer_t *part, int64_t elements) {
    part->device = whole->device + (uint64_t)(elements * element_bytes(whole->type));
    part->device_interface = whole->device_interface;
    part->flags &= ~(uint64_t)(HOST_DIRTY | DEVICE_DIRTY);
    part->flags |= whole->flags & (HOST_DIRTY | DEVICE_DIRTY);
    return 0;
}

static int cuda_device_crop(void *user_context, const halide_buffer_t *whole,
                            halide_buffer_t *part) {
    (void)user_context;
    int64_t elements = 0;
    for (int d = 0; d < whole->dimensions; d++) {
        elements += ((int64_t)part->dim[d].min - whole->dim[d].min) * whole->dim[d].stride;
    }
    return share_device(whole, part, elements);
}

static int cuda_device_slice(void *user_context, const halide_buffer_t *whole, int dimension,
                             int position, halide_buffer_t *part) {
    (void)user_context;
    halide_dimension_t dim = whole->dim[dimension];
    return share_device(whole, part, ((int64_t)position - dim.min) * dim.stride);
}

static int cuda_wrap_native(void *user_context, halide_buffer_t *buffer, uint64_t handle,
                            const halide_device_interface_t *device) {
    if (buffer->device || !handle) {
        return refuse_call(
            user_context, "halide_device_wrap_native", halide_error_code_device_wrap_native_failed,
            handle ? "the buffer already has device memory" : "the device pointer is null");
    }
    buffer->device = handle;
    buffer->device_interface = device;
    return 0;
}

static int cuda_compute_capability(void *user_context, int *major, int *minor) {
    halogen_frame *frame = OUTSIDE_PIPELINE(user_context);
    struct session session;
    int error = session_open(&session, frame), device;
    if (error) return error;
    int result = driver.cuCtxGetDevice(&device);
    if (!result) result = driver.cuDeviceGetAttribute(major, CU_CAPABILITY_MAJOR, device);
    if (!result) result = driver.cuDeviceGetAttribute(minor, CU_CAPABILITY_MINOR, device);
    return session_close(&session, check_driver(frame, result, halide_error_code_gpu_device_error,
                                                "read", "the compute capability"));
}

static const halide_device_interface_t cuda_interface = {
    .device_malloc = cuda_device_malloc,
    .device_free = cuda_device_free,
    .device_sync = cuda_device_sync,
    .device_release = cuda_device_release,
    .copy_to_host = cuda_copy_to_host,
    .copy_to_device = cuda_copy_to_device,
    .device_and_host_malloc = cuda_device_and_host_malloc,
    .device_and_host_free = cuda_device_and_host_free,
    .buffer_copy = cuda_buffer_copy,
    .device_crop = cuda_device_crop,
    .device_slice = cuda_device_slice,
    .device_release_crop = forget_device,
    .wrap_native = cuda_wrap_native,
    .detach_native = forget_device,
    .compute_capability = cuda_compute_capability,
};

EXPORT const halide_device_interface_t *halide_cuda_device_interface(void) {
    return &cuda_interface;
}

EXPORT int halide_cuda_wrap_device_ptr(void *user_context, halide_buffer_t *buffer,
                                       uint64_t pointer) {
    return halide_device_wrap_native(user_context, buffer, pointer, &cuda_interface);
}

EXPORT int halide_cuda_detach_device_ptr(void *user_context, halide_buffer_t *buffer) {
    return halide_device_detach_native(user_context, buffer);
}

EXPORT uintptr_t halide_cuda_get_device_ptr(void *user_context, halide_buffer_t *buffer) {
    (void)user_context;
    return buffer->device_interface == &cuda_interface ? buffer->device : 0;
}
