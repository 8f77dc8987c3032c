/* The arrays of one call of a pipeline, each copied to the side that is about to use it. */
#include "cuda_internal.h"

struct halogen_mirror {
    /* The caller's own if that has device memory, and otherwise `own`. */
    halide_buffer_t *buffer;
    halide_buffer_t own;
    int64_t bytes; /* of an array that has no shape, or -1 */
    bool is_blank;
    void *stream;
    const char *name;
};

/* Calls on several threads may share an input, and so its flags. */
static os_mutex shared_flags_mutex = OS_MUTEX_INIT;

static bool is_resident(const struct halogen_mirror *mirror) {
    return mirror->buffer != &mirror->own;
}

static void release_mirror(void *block) {
    const struct halogen_mirror *mirror = block;
    if (mirror->own.device) device_release(mirror->own.device, mirror->stream);
}

static int new_mirror(halogen_frame *frame, struct halogen_mirror contents,
                      struct halogen_mirror **mirror) {
    int error = halogen_acquire(frame, sizeof contents, contents.name, (void **)mirror);
    if (error) return error;
    **mirror = contents;
    if (!contents.buffer) (*mirror)->buffer = &(*mirror)->own;
    (*mirror)->own.flags = HOST_DIRTY;
    frame->scratch->finish = release_mirror;
    return 0;
}

static int refuse_buffer(halogen_frame *frame, int code, const char *name, const char *why) {
    return halogen_fail(frame, code, "%s %s.", WORDS(string_word(name), string_word(why)));
}

EXPORT int halogen_cuda_mirror_buffer(halogen_frame *frame, halide_buffer_t *buffer,
                                      int64_t is_blank, const char *name,
                                      struct halogen_mirror **mirror) {
    struct halogen_mirror contents = {.bytes = -1, .is_blank = is_blank, .name = name};
    if (!buffer->device) {
        contents.own = *buffer;
    } else if (buffer->device_interface != &cuda_interface) {
        return refuse_buffer(frame, halide_error_code_incompatible_device_interface, name,
                             "has device memory that is not from halide_cuda_device_interface");
    } else if (buffer->device % (uint64_t)element_bytes(buffer->type)) {
        return refuse_buffer(frame, halide_error_code_gpu_device_error, name,
                             "has a device pointer that is not aligned to its elements");
    } else {
        contents.buffer = buffer;
    }
    return new_mirror(frame, contents, mirror);
}

EXPORT int halogen_cuda_mirror_memory(halogen_frame *frame, void *host, int64_t bytes,
                                      int64_t is_blank, const char *name,
                                      struct halogen_mirror **mirror) {
    struct halogen_mirror contents = {
        .own.host = host, .bytes = max64(bytes, 0), .is_blank = is_blank, .name = name};
    return new_mirror(frame, contents, mirror);
}

/* Returns the driver's result. */
static int copy_if_stale(struct session *session, struct halogen_mirror *mirror, bool to_device) {
    halide_buffer_t *buffer = mirror->buffer;
    uint64_t stale = to_device ? HOST_DIRTY : DEVICE_DIRTY;
    if (!(buffer->flags & stale)) return 0;
    struct place host = {(uintptr_t)buffer->host, false}, device = {buffer->device, true};
    int result = 0;
    if (buffer->host && !mirror->is_blank) {
        result = mirror->bytes < 0 ? copy_elements(session, buffer, to_device, buffer, !to_device)
                 : to_device       ? copy_bytes(session, device, host, (uint64_t)mirror->bytes)
                                   : copy_bytes(session, host, device, (uint64_t)mirror->bytes);
    }
    if (!result) buffer->flags &= ~stale;
    return result;
}

static int refresh(halogen_frame *frame, struct halogen_mirror *mirror, bool on_device) {
    struct session session;
    int error = session_open(&session, frame);
    if (error) return error;
    if (!mirror->buffer->device) {
        mirror->stream = session.stream;
        error = mirror->bytes < 0 ? buffer_allocate(&session, &mirror->own, mirror->name)
                                  : device_acquire(&session, (uint64_t)mirror->bytes, mirror->name,
                                                   &mirror->own.device);
        if (error) return session_close(&session, error);
    }
    if (is_resident(mirror)) os_lock(&shared_flags_mutex);
    int result = copy_if_stale(&session, mirror, on_device);
    if (is_resident(mirror)) os_unlock(&shared_flags_mutex);
    return session_close(&session, check_copy(frame, result, on_device, mirror->name));
}

static int use_mirror(halogen_frame *frame, struct halogen_mirror *mirror, bool on_device,
                      bool writes) {
    halide_buffer_t *buffer = mirror->buffer;
    if (is_resident(mirror)) os_lock(&shared_flags_mutex);
    uint64_t dirty = buffer->flags & (HOST_DIRTY | DEVICE_DIRTY);
    if (is_resident(mirror)) os_unlock(&shared_flags_mutex);
    if (dirty == (HOST_DIRTY | DEVICE_DIRTY) && !mirror->is_blank) {
        return refuse_buffer(frame, halide_error_code_host_and_device_dirty, mirror->name,
                             "was changed on both the host and the device");
    }
    if (on_device ? !buffer->device || dirty & HOST_DIRTY : dirty & DEVICE_DIRTY) {
        int error = refresh(frame, mirror, on_device);
        if (error) return error;
    }
    if (writes) {
        buffer->flags |= on_device ? DEVICE_DIRTY : HOST_DIRTY;
        mirror->is_blank = false;
    }
    return 0;
}

EXPORT int halogen_cuda_use_on_host(halogen_frame *frame, struct halogen_mirror *mirror,
                                    int64_t writes) {
    if (is_resident(mirror) && !mirror->buffer->host) {
        return refuse_buffer(frame, halide_error_code_host_is_null, mirror->name,
                             "has only device memory, but a stage on the CPU uses it");
    }
    return use_mirror(frame, mirror, false, writes);
}

EXPORT int halogen_cuda_use_on_device(halogen_frame *frame, struct halogen_mirror *mirror,
                                      int64_t writes, uint64_t *address) {
    int error = use_mirror(frame, mirror, true, writes);
    *address = mirror->buffer->device;
    return error;
}

EXPORT int halogen_cuda_deliver(halogen_frame *frame, struct halogen_mirror *mirror) {
    return is_resident(mirror) ? 0 : use_mirror(frame, mirror, false, false);
}

EXPORT void halogen_cuda_release(halogen_frame *frame, struct halogen_mirror *mirror) {
    halogen_release(frame, mirror);
}

EXPORT int halogen_cuda_check_buffers(halogen_frame *frame, void **arguments, int64_t *is_query) {
    return check_buffers(frame, arguments, is_query, true);
}

EXPORT int halogen_cuda_check_overlap(halogen_frame *frame, void **arguments, const char *sharing) {
    int count = frame->metadata->num_arguments;
    halide_buffer_t views[count];
    void *on_device[count];
    for (int i = 0; i < count; i++) {
        if (frame->metadata->arguments[i].kind == halide_argument_kind_input_scalar) continue;
        const halide_buffer_t *buffer = arguments[i];
        views[i] = (halide_buffer_t){.host = (uint8_t *)buffer->device,
                                     .type = buffer->type,
                                     .dimensions = buffer->dimensions,
                                     .dim = buffer->dim};
        on_device[i] = &views[i];
    }
    int error = halogen_check_overlap(frame, arguments, sharing);
    return error ? error : halogen_check_overlap(frame, on_device, sharing);
}
