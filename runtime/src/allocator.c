/* The default halide_malloc, which keeps freed blocks so that later calls fault in no pages.
 *
 * Small blocks are rounded up to a size class and kept on a shelf that belongs, as far as there are
 * enough shelves, to one thread. That keeps them in its cache and takes no shared lock. Nothing
 * ever waits for a shelf, so one that a fork leaves locked is merely unused. */
#include "internal.h"

enum {
    SIZE_CLASSES = 48, /* four for each power of two up to SMALL_BLOCK_LIMIT */
    SHELF_BITS = 7,
    SHELF_PROBES = 4,
    SHELF_BYTES = 8 * MEBIBYTE,
    READABLE_AFTER = 8, /* what Halide's interface promises of halide_malloc */
};

struct small_block {
    size_t capacity;
    struct small_block *next;
    void *allocation;
};

struct shelf {
    _Alignas(CACHE_LINE) atomic_bool is_locked;
    size_t bytes;
    struct small_block *blocks[SIZE_CLASSES];
};

static struct shelf shelves[1 << SHELF_BITS];
static atomic_uintptr_t shelf_owners[1 << SHELF_BITS];
static atomic_size_t keep_limit = (size_t)(sizeof(void *) == 8 ? 2048 : 256) * MEBIBYTE;

static inline int size_class(size_t bytes, size_t *capacity) {
    unsigned last = (unsigned)(bytes < 256 ? 255 : bytes - 1);
    int shift = 29 - __builtin_clz(last);
    *capacity = (size_t)((last >> shift) + 1) << shift;
    return 4 * (shift - 5) + (int)(last >> shift & 3);
}

static inline struct shelf *own_shelf(void) {
    uintptr_t self = os_thread_id();
    unsigned home = hash_address(self, SHELF_BITS);
    for (unsigned probe = 0; probe < SHELF_PROBES; probe++) {
        unsigned i = home ^ probe;
        uintptr_t owner = LOAD_RELAXED(shelf_owners[i]);
        if (owner == self) return &shelves[i];
        if (!owner && atomic_compare_exchange_strong(&shelf_owners[i], &owner, self)) {
            return &shelves[i];
        }
    }
    return &shelves[home];
}

static inline bool try_lock_shelf(struct shelf *shelf) {
    if (atomic_exchange_explicit(&shelf->is_locked, true, memory_order_acquire)) return false;
    note_acquire(shelf);
    return true;
}

static inline void unlock_shelf(struct shelf *shelf) {
    note_release(shelf);
    atomic_store_explicit(&shelf->is_locked, false, memory_order_release);
}

static COLD void clear_shelf(struct shelf *shelf) {
    for (int i = 0; i < SIZE_CLASSES; i++) {
        for (struct small_block *block; (block = shelf->blocks[i]);) {
            shelf->blocks[i] = block->next;
            free(block->allocation);
        }
    }
    shelf->bytes = 0;
}

static COLD struct small_block *new_small_block(size_t capacity) {
    char *allocation = malloc(2 * BLOCK_ALIGNMENT + capacity + READABLE_AFTER);
    if (!allocation) return NULL;
    struct small_block *block = (void *)round_up((uintptr_t)allocation, BLOCK_ALIGNMENT);
    *block = (struct small_block){.capacity = capacity, .allocation = allocation};
    return block;
}

EXPORT void *halide_default_malloc(void *user_context, size_t bytes) {
    (void)user_context;
    if (UNLIKELY(bytes > SMALL_BLOCK_LIMIT)) {
        return bytes < PTRDIFF_MAX ? large_block_acquire(bytes + READABLE_AFTER) : NULL;
    }
    size_t capacity;
    int kind = size_class(bytes, &capacity);
    struct small_block *block = NULL;
    struct shelf *shelf = own_shelf();
    if (try_lock_shelf(shelf)) {
        if ((block = shelf->blocks[kind])) {
            shelf->blocks[kind] = block->next;
            shelf->bytes -= capacity;
        }
        unlock_shelf(shelf);
    }
    if (!block) block = new_small_block(capacity);
    return block ? (char *)block + BLOCK_ALIGNMENT : NULL;
}

EXPORT void halide_default_free(void *user_context, void *memory) {
    (void)user_context;
    if (!memory) return;
    void *header = (char *)memory - BLOCK_ALIGNMENT;
    size_t capacity = *(size_t *)header, limit = LOAD_RELAXED(keep_limit);
    if (UNLIKELY(capacity > SMALL_BLOCK_LIMIT)) {
        large_block_release(memory, limit);
        return;
    }
    struct small_block *block = header;
    struct shelf *shelf = own_shelf();
    if (UNLIKELY(capacity > limit || !try_lock_shelf(shelf))) {
        free(block->allocation);
        return;
    }
    /* A full shelf mostly holds sizes that are no longer asked for. */
    size_t bytes = shelf->bytes + capacity;
    if (UNLIKELY(bytes > SHELF_BYTES || bytes > limit)) clear_shelf(shelf);
    int kind = size_class(capacity, &capacity);
    block->next = shelf->blocks[kind];
    shelf->blocks[kind] = block;
    shelf->bytes += capacity;
    unlock_shelf(shelf);
}

EXPORT void halogen_release_scratch(void) {
    for (size_t i = 0; i < COUNT_OF(shelves); i++) {
        if (!LOAD_RELAXED(shelf_owners[i]) || !try_lock_shelf(&shelves[i])) continue;
        clear_shelf(&shelves[i]);
        unlock_shelf(&shelves[i]);
    }
    large_blocks_trim();
}

EXPORT size_t halogen_set_scratch_limit(size_t bytes) {
    size_t previous = atomic_exchange(&keep_limit, bytes);
    halogen_release_scratch();
    return previous;
}
