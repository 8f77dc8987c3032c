/* Keeps freed device memory for later calls, since the driver's own free waits for the whole GPU.
 *
 * Work on one stream is ordered, so a block may be reused there while kernels still read it. */
#include "cuda_internal.h"

enum { MOST_IDLE_BLOCKS = 256 };

struct device_block {
    struct device_block *next;
    uint64_t address, bytes;
    void *context, *stream;
};

static struct {
    struct device_block *busy, *idle; /* the most recent first */
    uint64_t busy_bytes, peak_bytes;
} device_pool;

static void move_block(struct device_block **from, struct device_block **to) {
    struct device_block *block = *from;
    *from = block->next;
    block->next = *to;
    *to = block;
}

static void free_block(struct device_block **link) {
    struct device_block *block = *link;
    void *popped;
    if (driver.cuCtxPushCurrent_v2(block->context) == 0) {
        driver.cuMemFree_v2(block->address);
        driver.cuCtxPopCurrent_v2(&popped);
    }
    *link = block->next;
    free(block);
}

/* Frees the oldest idle blocks, leaving at most so many bytes. */
static void keep_at_most(uint64_t bytes) {
    int count = 0;
    for (struct device_block **link = &device_pool.idle; *link;) {
        if ((*link)->bytes > bytes || ++count > MOST_IDLE_BLOCKS) {
            free_block(link);
        } else {
            bytes -= (*link)->bytes;
            link = &(*link)->next;
        }
    }
}

static struct device_block **best_idle_block(const struct session *session, uint64_t bytes) {
    struct device_block **best = NULL;
    for (struct device_block **link = &device_pool.idle; *link; link = &(*link)->next) {
        const struct device_block *block = *link;
        if (block->context != session->context || block->stream != session->stream) continue;
        if (block->bytes < bytes || block->bytes > bytes + bytes / 4) continue;
        if (!best || block->bytes < (*best)->bytes) best = link;
    }
    return best;
}

static int add_busy_block(const struct session *session, uint64_t bytes) {
    struct device_block *block = malloc(sizeof *block);
    if (!block) return CU_OUT_OF_MEMORY;
    *block = (struct device_block){.bytes = bytes, .context = session->context};
    keep_at_most(2 * device_pool.peak_bytes);
    int result = driver.cuMemAlloc_v2(&block->address, bytes);
    if (result == CU_OUT_OF_MEMORY && device_pool.idle) {
        keep_at_most(0);
        result = driver.cuMemAlloc_v2(&block->address, bytes);
    }
    if (result) {
        free(block);
    } else {
        move_block(&block, &device_pool.busy);
    }
    return result;
}

static int device_acquire(struct session *session, uint64_t bytes, const char *name,
                          uint64_t *address) {
    /* An atomic update of a byte touches all of the word around it. */
    uint64_t size = bytes ? (bytes + 3) & ~(uint64_t)3 : 4;
    int result = 0;
    os_lock(&cuda_mutex);
    struct device_block **idle = best_idle_block(session, size);
    if (idle) {
        move_block(idle, &device_pool.busy);
    } else {
        result = add_busy_block(session, size);
    }
    if (!result) {
        *address = device_pool.busy->address;
        device_pool.busy_bytes += device_pool.busy->bytes;
        device_pool.peak_bytes = max64(device_pool.peak_bytes, device_pool.busy_bytes);
    }
    os_unlock(&cuda_mutex);
    if (result == CU_OUT_OF_MEMORY) {
        return halogen_fail(session->frame, halide_error_code_device_malloc_failed,
                            "out of GPU memory: could not allocate %u bytes for %s.",
                            WORDS((int64_t)bytes, string_word(name)));
    }
    return check_driver(session->frame, result, halide_error_code_device_malloc_failed,
                        "allocate GPU memory for", name);
}

static void device_release(uint64_t address, void *stream) {
    halogen_set_device_pool(halide_cuda_release_unused_device_allocations);
    os_lock(&cuda_mutex);
    struct device_block **link = &device_pool.busy;
    while (*link && address - (*link)->address >= (*link)->bytes) link = &(*link)->next;
    if (*link) {
        (*link)->stream = stream;
        device_pool.busy_bytes -= (*link)->bytes;
        move_block(link, &device_pool.idle);
        if (!halide_can_reuse_device_allocations(NULL)) keep_at_most(0);
    }
    os_unlock(&cuda_mutex);
}

static bool device_trim(void *context) {
    os_lock(&cuda_mutex);
    for (struct device_block **link = &device_pool.idle; *link;) {
        if ((*link)->context == context) {
            free_block(link);
        } else {
            link = &(*link)->next;
        }
    }
    const struct device_block *block = device_pool.busy;
    while (block && block->context != context) block = block->next;
    os_unlock(&cuda_mutex);
    return block;
}

EXPORT int halide_cuda_release_unused_device_allocations(void *user_context) {
    (void)user_context;
    os_lock(&cuda_mutex);
    keep_at_most(0);
    device_pool.peak_bytes = device_pool.busy_bytes;
    os_unlock(&cuda_mutex);
    return 0;
}
