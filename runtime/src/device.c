/* The device functions that are the same for every device: they check a buffer's state and pass the
 * work to a halide_device_interface_t. */
#include "internal.h"

static COLD int refuse_call(void *user_context, const char *function, int code, const char *why) {
    return halogen_fail(OUTSIDE_PIPELINE(user_context), code, "%s: %s.",
                        WORDS(string_word(function), string_word(why)));
}

static int check_state(void *user_context, const char *function, const halide_buffer_t *buffer) {
    const uint64_t both_dirty = halide_buffer_flag_host_dirty | halide_buffer_flag_device_dirty;
    if (!buffer) {
        return refuse_call(user_context, function, halide_error_code_buffer_is_null,
                           "the buffer is a null pointer");
    }
    bool claims_device = buffer->device || buffer->flags & halide_buffer_flag_device_dirty;
    if (claims_device && !buffer->device_interface) {
        return refuse_call(user_context, function, halide_error_code_no_device_interface,
                           "the buffer has data on a device but no device interface");
    }
    if (buffer->device_interface && !buffer->device) {
        return refuse_call(user_context, function, halide_error_code_device_interface_no_device,
                           "the buffer has a device interface but no device memory");
    }
    if ((buffer->flags & both_dirty) == both_dirty) {
        return refuse_call(user_context, function, halide_error_code_host_and_device_dirty,
                           "the buffer was changed on both the host and the device");
    }
    return 0;
}

/* For a buffer that is about to be put on `device`. */
static int check_move(void *user_context, const char *function, const halide_buffer_t *buffer,
                      const halide_device_interface_t *device) {
    int error = check_state(user_context, function, buffer);
    if (error) return error;
    if (!device) {
        return refuse_call(user_context, function, halide_error_code_no_device_interface,
                           "no device interface was given");
    }
    if (buffer->device_interface && buffer->device_interface != device) {
        return refuse_call(user_context, function, halide_error_code_incompatible_device_interface,
                           "the buffer is already on another kind of device");
    }
    return 0;
}

EXPORT int halide_device_malloc(void *user_context, halide_buffer_t *buffer,
                                const halide_device_interface_t *device) {
    int error = check_move(user_context, __func__, buffer, device);
    return error ? error : device->device_malloc(user_context, buffer, device);
}

EXPORT int halide_copy_to_device(void *user_context, halide_buffer_t *buffer,
                                 const halide_device_interface_t *device) {
    if (!device && buffer) device = buffer->device_interface;
    int error = check_move(user_context, __func__, buffer, device);
    return error ? error : device->copy_to_device(user_context, buffer, device);
}

EXPORT int halide_device_wrap_native(void *user_context, halide_buffer_t *buffer, uint64_t handle,
                                     const halide_device_interface_t *device) {
    int error = check_move(user_context, __func__, buffer, device);
    return error ? error : device->wrap_native(user_context, buffer, handle, device);
}

EXPORT int halide_copy_to_host(void *user_context, halide_buffer_t *buffer) {
    int error = check_state(user_context, __func__, buffer);
    if (error || !(buffer->flags & halide_buffer_flag_device_dirty)) return error;
    if (!buffer->host) {
        return refuse_call(user_context, __func__, halide_error_code_host_is_null,
                           "the buffer has no host memory");
    }
    return buffer->device_interface->copy_to_host(user_context, buffer);
}

EXPORT int halide_device_sync(void *user_context, halide_buffer_t *buffer) {
    int error = check_state(user_context, __func__, buffer);
    if (error || !buffer->device) return error;
    return buffer->device_interface->device_sync(user_context, buffer);
}

EXPORT int halide_device_free(void *user_context, halide_buffer_t *buffer) {
    int error = check_state(user_context, __func__, buffer);
    if (error || !buffer->device) return error;
    return buffer->device_interface->device_free(user_context, buffer);
}

EXPORT int halide_device_detach_native(void *user_context, halide_buffer_t *buffer) {
    int error = check_state(user_context, __func__, buffer);
    if (error || !buffer->device) return error;
    return buffer->device_interface->detach_native(user_context, buffer);
}

EXPORT int halide_device_crop(void *user_context, const halide_buffer_t *whole,
                              halide_buffer_t *part) {
    int error = check_state(user_context, __func__, whole);
    if (error || !whole->device) return error;
    return whole->device_interface->device_crop(user_context, whole, part);
}

EXPORT int halide_device_slice(void *user_context, const halide_buffer_t *whole, int dimension,
                               int position, halide_buffer_t *part) {
    int error = check_state(user_context, __func__, whole);
    if (error || !whole->device) return error;
    return whole->device_interface->device_slice(user_context, whole, dimension, position, part);
}

EXPORT int halide_device_release_crop(void *user_context, halide_buffer_t *part) {
    int error = check_state(user_context, __func__, part);
    if (error || !part->device) return error;
    return part->device_interface->device_release_crop(user_context, part);
}

EXPORT void halide_device_release(void *user_context, const halide_device_interface_t *device) {
    if (device) device->device_release(user_context, device);
}

static bool covers(const halide_buffer_t *from, const halide_buffer_t *to) {
    if (from->dimensions != to->dimensions || !same_type(from->type, to->type)) return false;
    for (int d = 0; d < to->dimensions; d++) {
        int64_t skipped = (int64_t)to->dim[d].min - from->dim[d].min;
        if (skipped < 0 || skipped + to->dim[d].extent > from->dim[d].extent) return false;
    }
    return true;
}

/* Copies the first `dimensions` dimensions, at the position in the others that the pointers give.
 */
static void copy_on_host(const halide_buffer_t *from, const uint8_t *source,
                         const halide_buffer_t *to, uint8_t *target, int dimensions) {
    ptrdiff_t bytes = element_bytes(to->type);
    if (dimensions == 0) {
        memmove(target, source, (size_t)bytes);
        return;
    }
    halide_dimension_t in = from->dim[dimensions - 1], out = to->dim[dimensions - 1];
    source += ((ptrdiff_t)out.min - in.min) * in.stride * bytes;
    if (dimensions == 1 && in.stride == 1 && out.stride == 1 && out.extent > 0) {
        memmove(target, source, (size_t)(out.extent * bytes));
        return;
    }
    for (ptrdiff_t i = 0; i < out.extent; i++) {
        copy_on_host(from, source + i * in.stride * bytes, to, target + i * out.stride * bytes,
                     dimensions - 1);
    }
}

EXPORT int halide_buffer_copy(void *user_context, halide_buffer_t *from,
                              const halide_device_interface_t *device, halide_buffer_t *to) {
    int error = check_state(user_context, __func__, from);
    if (error) return error;
    error = device ? check_move(user_context, __func__, to, device)
                   : check_state(user_context, __func__, to);
    if (error) return error;
    if (!covers(from, to)) {
        return refuse_call(user_context, __func__, halide_error_code_device_buffer_copy_failed,
                           "the source must have the destination's type and cover its coordinates");
    }
    if (device) return device->buffer_copy(user_context, from, device, to);
    if (from->device && (!from->host || from->flags & halide_buffer_flag_device_dirty)) {
        return from->device_interface->buffer_copy(user_context, from, NULL, to);
    }
    if (!from->host || !to->host) {
        return refuse_call(user_context, __func__, halide_error_code_host_is_null,
                           "a buffer has no host memory");
    }
    copy_on_host(from, from->host, to, to->host, to->dimensions);
    to->flags &= ~(uint64_t)halide_buffer_flag_device_dirty;
    to->flags |= halide_buffer_flag_host_dirty;
    return 0;
}

static atomic_bool frees_device_memory_at_once;
static _Atomic(device_pool_trim) trim_device_pool;

EXPORT void halogen_set_device_pool(device_pool_trim trim) { trim_device_pool = trim; }

EXPORT int halide_reuse_device_allocations(void *user_context, bool keeps) {
    frees_device_memory_at_once = !keeps;
    device_pool_trim trim = trim_device_pool;
    return keeps || !trim ? 0 : trim(user_context);
}

EXPORT bool halide_can_reuse_device_allocations(void *user_context) {
    (void)user_context;
    return !frees_device_memory_at_once;
}

enum { GPU_UNDECIDED = INT32_MIN };
static atomic_int chosen_gpu = GPU_UNDECIDED;

EXPORT void halide_set_gpu_device(int index) { chosen_gpu = index; }

EXPORT int halide_get_gpu_device(void *user_context) {
    (void)user_context;
    int index = chosen_gpu;
    if (index != GPU_UNDECIDED) return index;
    const char *setting = getenv("HL_GPU_DEVICE");
    return setting && *setting ? (int)strtol(setting, NULL, 10) : -1;
}
