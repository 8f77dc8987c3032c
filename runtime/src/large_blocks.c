/* The default allocator's large blocks: pieces of mappings that are kept between calls.
 *
 * Free pieces are split to fit and merged again, so stages of different sizes take turns in the
 * same pages. Mappings stay within a budget, a quarter above the most that was ever in use at once,
 * unless pieces in use pin them. A request that finds no room only ever displaces smaller mappings,
 * so a repeated call soon maps nothing more. */
#include "internal.h"

enum {
    MAPPING_UNIT = 64 * KIBIBYTE, /* a multiple of every page size */
    /* Blocks that started at the same offset in a page would compete for the same cache sets. */
    STAGGER_STEP = 37 * BLOCK_ALIGNMENT,
    STAGGER_RANGE = 32 * KIBIBYTE,
};

/* The header of a piece, which its size includes. A mapping's pieces are adjacent in the list. */
struct piece {
    size_t bytes;
    bool is_free;
    struct piece *previous, *next;
    char *mapping;
    size_t mapping_bytes;
};

static struct {
    struct piece *pieces;
    size_t mapped, in_use, peak_in_use;
    unsigned mappings_made;
} heap;

static void link_piece(struct piece *piece, struct piece *after) {
    struct piece **place = after ? &after->next : &heap.pieces;
    piece->previous = after;
    piece->next = *place;
    if (piece->next) piece->next->previous = piece;
    *place = piece;
}

static void unlink_piece(struct piece *piece) {
    *(piece->previous ? &piece->previous->next : &heap.pieces) = piece->next;
    if (piece->next) piece->next->previous = piece->previous;
}

static bool are_neighbours(const struct piece *a, const struct piece *b) {
    return a && b && a->mapping == b->mapping;
}

static bool is_idle_mapping(const struct piece *piece) {
    return piece->is_free && !are_neighbours(piece->previous, piece) &&
           !are_neighbours(piece, piece->next);
}

/* Unmaps what is idle until at most `target` bytes are mapped. */
static void shrink_heap(size_t target) {
    for (struct piece *piece = heap.pieces, *next; piece && heap.mapped > target; piece = next) {
        next = piece->next;
        if (!is_idle_mapping(piece)) continue;
        unlink_piece(piece);
        heap.mapped -= piece->mapping_bytes;
        os_unmap(piece->mapping, piece->mapping_bytes);
    }
}

static struct piece *map_piece(size_t bytes) {
    size_t stagger = heap.mappings_made++ * STAGGER_STEP % STAGGER_RANGE;
    size_t total = round_up(stagger + bytes, MAPPING_UNIT);
    char *mapping = os_map(total);
    if (!mapping) {
        shrink_heap(0);
        if (!(mapping = os_map(total))) return NULL;
    }
    heap.mapped += total;
    struct piece *piece = (struct piece *)(mapping + stagger);
    *piece = (struct piece){.bytes = total - stagger, .mapping = mapping, .mapping_bytes = total};
    link_piece(piece, NULL);
    return piece;
}

static struct piece *find_or_map_piece(size_t bytes) {
    struct piece *best = NULL;
    for (struct piece *piece = heap.pieces; piece; piece = piece->next) {
        if (piece->is_free && piece->bytes >= bytes && (!best || piece->bytes < best->bytes)) {
            best = piece;
        }
    }
    uint64_t peak = (uint64_t)heap.in_use + bytes;
    if (peak < heap.peak_in_use) peak = heap.peak_in_use;
    size_t others_budget = (size_t)(peak + peak / 4 - bytes);
    if (!best) {
        shrink_heap(others_budget);
        return map_piece(bytes);
    }
    /* A small piece would spoil a large mapping for the stage that needs all of it. */
    bool would_spoil = is_idle_mapping(best) && best->bytes / 2 > bytes;
    if (would_spoil && heap.mapped <= others_budget) {
        best->is_free = false; /* so that map_piece cannot unmap it */
        struct piece *fresh = map_piece(bytes);
        best->is_free = true;
        if (fresh) return fresh;
    }
    return best;
}

static void *large_block_acquire(size_t bytes) {
    bytes = BLOCK_ALIGNMENT + round_up(bytes, BLOCK_ALIGNMENT);
    lock(LOCK_LARGE_BLOCKS);
    struct piece *piece = find_or_map_piece(bytes);
    if (piece) {
        if (piece->bytes - bytes > SMALL_BLOCK_LIMIT) {
            struct piece *rest = (struct piece *)((char *)piece + bytes);
            *rest = *piece;
            rest->bytes -= bytes;
            piece->bytes = bytes;
            link_piece(rest, piece);
        }
        piece->is_free = false;
        heap.in_use += piece->bytes;
        if (heap.in_use > heap.peak_in_use) heap.peak_in_use = heap.in_use;
    }
    unlock(LOCK_LARGE_BLOCKS);
    return piece ? (char *)piece + BLOCK_ALIGNMENT : NULL;
}

static void merge_with_next(struct piece *piece) {
    if (!piece || !piece->is_free || !are_neighbours(piece, piece->next)) return;
    if (!piece->next->is_free) return;
    piece->bytes += piece->next->bytes;
    unlink_piece(piece->next);
}

static void large_block_release(void *block, size_t limit) {
    struct piece *piece = (struct piece *)((char *)block - BLOCK_ALIGNMENT);
    lock(LOCK_LARGE_BLOCKS);
    heap.in_use -= piece->bytes;
    piece->is_free = true;
    merge_with_next(piece);
    merge_with_next(piece->previous);
    if (heap.mapped - heap.in_use > limit) shrink_heap(heap.in_use + limit);
    unlock(LOCK_LARGE_BLOCKS);
}

static void large_blocks_trim(void) {
    lock(LOCK_LARGE_BLOCKS);
    shrink_heap(0);
    heap.peak_in_use = heap.in_use;
    unlock(LOCK_LARGE_BLOCKS);
}
