/* Copies the elements of a buffer, and never the gaps between them, in few calls of the driver. */
#include "cuda_internal.h"

/* One dimension of a copy, with its strides in bytes. */
struct axis {
    int64_t extent, to, from;
};

static struct place advanced(struct place place, int64_t bytes) {
    return (struct place){place.address + (uint64_t)bytes, place.is_device};
}

static int start_run(void *stream, struct place to, struct place from, uint64_t bytes) {
    if (!to.is_device) {
        return driver.cuMemcpyDtoHAsync_v2((void *)to.address, from.address, bytes, stream);
    }
    return from.is_device
               ? driver.cuMemcpyDtoDAsync_v2(to.address, from.address, bytes, stream)
               : driver.cuMemcpyHtoDAsync_v2(to.address, (void *)from.address, bytes, stream);
}

static struct cu_copy_side rows_at(struct place place, int64_t pitch) {
    return (struct cu_copy_side){
        .memory_type = place.is_device ? CU_MEMORY_DEVICE : CU_MEMORY_HOST,
        .host = (void *)place.address,
        .device = place.address,
        .pitch = (size_t)pitch,
    };
}

/* Copies a run of bytes at each position on the first `count` axes. */
static int start_runs(void *stream, struct place to, struct place from, int64_t bytes,
                      const struct axis *axes, int count) {
    if (count == 0) return start_run(stream, to, from, (uint64_t)bytes);
    struct axis axis = axes[count - 1];
    /* Within the device, the driver promises 2D copies only for pitches of its own choosing. */
    if (count == 1 && to.is_device != from.is_device && min64(axis.to, axis.from) >= bytes &&
        max64(axis.to, axis.from) <= INT32_MAX) {
        struct cu_copy_2d rows = {rows_at(from, axis.from), rows_at(to, axis.to), (size_t)bytes,
                                  (size_t)axis.extent};
        return driver.cuMemcpy2DAsync_v2(&rows, stream);
    }
    int result = 0;
    for (int64_t i = 0; i < axis.extent && !result; i++) {
        result = start_runs(stream, advanced(to, i * axis.to), advanced(from, i * axis.from), bytes,
                            axes, count - 1);
    }
    return result;
}

/* Even after a failure, earlier parts of a copy may be using the host's memory. */
static int wait_for_copy(struct session *session, int result) {
    int waited = driver.cuStreamSynchronize(session->stream);
    return result ? result : waited;
}

static int copy_bytes(struct session *session, struct place to, struct place from, uint64_t bytes) {
    return bytes ? wait_for_copy(session, start_run(session->stream, to, from, bytes)) : 0;
}

/* Joins each axis that only continues the one before it, and returns how many are left. */
static int merge_axes(struct axis *axes, int count) {
    int kept = 1;
    for (int i = 1; i < count; i++) {
        struct axis *last = &axes[kept - 1];
        if (axes[i].to == last->to * last->extent && axes[i].from == last->from * last->extent) {
            last->extent *= axes[i].extent;
        } else {
            axes[kept++] = axes[i];
        }
    }
    return kept;
}

static struct place place_of(const halide_buffer_t *buffer, bool is_device) {
    return (struct place){is_device ? buffer->device : (uintptr_t)buffer->host, is_device};
}

static int copy_elements(struct session *session, const halide_buffer_t *to, bool to_device,
                         const halide_buffer_t *from, bool from_device) {
    struct place target = place_of(to, to_device), source = place_of(from, from_device);
    int64_t size = element_bytes(to->type);
    /* The bytes of an element are the first axis. The others follow by rising stride. */
    struct axis axes[1 + to->dimensions];
    axes[0] = (struct axis){size, 1, 1};
    int count = 1;
    for (int d = 0; d < to->dimensions; d++) {
        struct axis axis = {to->dim[d].extent, to->dim[d].stride * size,
                            from->dim[d].stride * size};
        if (axis.extent <= 0) return 0;
        source = advanced(source, ((int64_t)to->dim[d].min - from->dim[d].min) * axis.from);
        if (axis.extent == 1 || axis.to == 0) continue;
        if (axis.to < 0) {
            target = advanced(target, (axis.extent - 1) * axis.to);
            source = advanced(source, (axis.extent - 1) * axis.from);
            axis = (struct axis){axis.extent, -axis.to, -axis.from};
        }
        int position = count++;
        for (; axes[position - 1].to > axis.to; position--) axes[position] = axes[position - 1];
        axes[position] = axis;
    }
    count = merge_axes(axes, count);
    int result = start_runs(session->stream, target, source, axes[0].extent, axes + 1, count - 1);
    return wait_for_copy(session, result);
}
