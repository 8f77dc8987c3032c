/* The cache of memoized Funcs: a hash table that drops its least recently used entries. */
#include "internal.h"

enum { MEMO_BUCKETS = 4096, DEFAULT_MEMO_BYTES = MEBIBYTE };

struct memo_name {
    const char *identity;
    const int64_t *key;
    size_t identity_bytes, key_bytes, data_bytes;
};

struct memo_entry {
    struct memo_entry *next_in_bucket, *newer, *older;
    struct memo_name name; /* points into `contents` */
    unsigned bucket;
    bool has_eviction_key;
    uint64_t eviction_key;
    int64_t contents[]; /* the key, the identity and the data */
};

static struct {
    struct memo_entry *buckets[MEMO_BUCKETS], *newest, *oldest;
    int64_t bytes, limit; /* a limit of 0 means the default */
} memo;

static struct memo_name make_name(const char *identity, const int64_t *key, int64_t key_words,
                                  int64_t bytes) {
    return (struct memo_name){identity, key, strlen(identity), (size_t)key_words * sizeof *key,
                              (size_t)bytes};
}

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3u;
    return hash;
}

static unsigned bucket_of(const struct memo_name *name) {
    uint64_t hash = hash_bytes(0xcbf29ce484222325u, name->identity, name->identity_bytes);
    return (unsigned)(hash_bytes(hash, name->key, name->key_bytes) >> 32) % MEMO_BUCKETS;
}

static bool same_name(const struct memo_name *a, const struct memo_name *b) {
    return a->identity_bytes == b->identity_bytes && a->key_bytes == b->key_bytes &&
           a->data_bytes == b->data_bytes && !memcmp(a->identity, b->identity, a->identity_bytes) &&
           (!a->key_bytes || !memcmp(a->key, b->key, a->key_bytes));
}

static char *entry_data(struct memo_entry *entry) {
    return (char *)entry->contents + entry->name.key_bytes + entry->name.identity_bytes;
}

/* Bookkeeping counts too, or tiny entries would be nearly unbounded. */
static size_t entry_bytes(const struct memo_name *name) {
    return sizeof(struct memo_entry) + name->key_bytes + name->identity_bytes + name->data_bytes;
}

static struct memo_entry *find_entry(const struct memo_name *name, unsigned bucket) {
    struct memo_entry *entry = memo.buckets[bucket];
    while (entry && !same_name(&entry->name, name)) entry = entry->next_in_bucket;
    return entry;
}

static void attach_as_newest(struct memo_entry *entry) {
    entry->next_in_bucket = memo.buckets[entry->bucket];
    memo.buckets[entry->bucket] = entry;
    entry->newer = NULL;
    entry->older = memo.newest;
    *(memo.newest ? &memo.newest->newer : &memo.oldest) = entry;
    memo.newest = entry;
    memo.bytes += (int64_t)entry_bytes(&entry->name);
}

static struct memo_entry *detach(struct memo_entry *entry) {
    struct memo_entry **link = &memo.buckets[entry->bucket];
    while (*link != entry) link = &(*link)->next_in_bucket;
    *link = entry->next_in_bucket;
    *(entry->newer ? &entry->newer->older : &memo.newest) = entry->older;
    *(entry->older ? &entry->older->newer : &memo.oldest) = entry->newer;
    memo.bytes -= (int64_t)entry_bytes(&entry->name);
    return entry;
}

static void drop_oldest_entries(const struct memo_entry *spared) {
    int64_t limit = memo.limit ? memo.limit : DEFAULT_MEMO_BYTES;
    while (memo.bytes > limit && memo.oldest != spared) free(detach(memo.oldest));
}

EXPORT void halogen_memo_find(halogen_frame *frame, const char *identity, const int64_t *key,
                              int64_t key_words, void *data, int64_t bytes, int64_t *found) {
    (void)frame;
    struct memo_name name = make_name(identity, key, key_words, bytes);
    unsigned bucket = bucket_of(&name);
    lock(LOCK_MEMOIZATION);
    struct memo_entry *entry = find_entry(&name, bucket);
    *found = entry != NULL;
    if (entry) {
        attach_as_newest(detach(entry));
        if (bytes) memcpy(data, entry_data(entry), name.data_bytes);
    }
    unlock(LOCK_MEMOIZATION);
}

EXPORT void halogen_memo_keep(halogen_frame *frame, const char *identity, const int64_t *key,
                              int64_t key_words, const void *data, int64_t bytes,
                              const int64_t *eviction_key) {
    (void)frame;
    struct memo_name name = make_name(identity, key, key_words, bytes);
    struct memo_entry *entry = malloc(entry_bytes(&name));
    if (!entry) return; /* the Func is computed again next time */
    *entry = (struct memo_entry){.name = name,
                                 .bucket = bucket_of(&name),
                                 .has_eviction_key = eviction_key != NULL,
                                 .eviction_key = eviction_key ? (uint64_t)*eviction_key : 0};
    entry->name.key = key_words ? memcpy(entry->contents, key, name.key_bytes) : NULL;
    entry->name.identity = memcpy(entry->contents + key_words, identity, name.identity_bytes);
    if (bytes) memcpy(entry_data(entry), data, name.data_bytes);

    lock(LOCK_MEMOIZATION);
    struct memo_entry *duplicate = find_entry(&name, entry->bucket);
    if (duplicate) free(detach(duplicate));
    attach_as_newest(entry);
    drop_oldest_entries(entry);
    unlock(LOCK_MEMOIZATION);
}

/* Each step is one to one in the word, and spreads every bit of it over the whole hash. */
static uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93u;
    return hash ^ hash >> 32;
}

static uint64_t hash_elements(uint64_t hash, const halide_buffer_t *buffer, int dimensions,
                              const uint8_t *first) {
    int bytes = element_bytes(buffer->type);
    if (!dimensions) {
        uint64_t word = 0;
        for (int i = 0; i < bytes; i++) word = word << 8 | first[i];
        return hash_word(hash, word);
    }
    halide_dimension_t dim = buffer->dim[dimensions - 1];
    hash = hash_word(hash, (uint64_t)(uint32_t)dim.min << 32 | (uint32_t)dim.extent);
    /* With a stride of 0, a few bytes can stand for more elements than could ever be visited. */
    int64_t count = dim.stride ? dim.extent : min64(dim.extent, 1);
    hash = hash_word(hash, (uint64_t)count);
    for (int64_t i = 0; i < count; i++) {
        hash = hash_elements(hash, buffer, dimensions - 1, first + i * dim.stride * bytes);
    }
    return hash;
}

EXPORT void halogen_memo_digest(const halide_buffer_t *buffer, int64_t *digest) {
    if (is_empty(buffer)) {
        size_t bytes = (size_t)buffer->dimensions * sizeof *buffer->dim;
        *digest = (int64_t)hash_bytes(1, buffer->dim, bytes);
    } else {
        *digest = (int64_t)hash_elements(1, buffer, buffer->dimensions, buffer->host);
    }
}

EXPORT void halide_memoization_cache_set_size(int64_t bytes) {
    lock(LOCK_MEMOIZATION);
    memo.limit = bytes;
    drop_oldest_entries(NULL);
    unlock(LOCK_MEMOIZATION);
}

EXPORT void halide_memoization_cache_evict(void *user_context, uint64_t eviction_key) {
    (void)user_context;
    lock(LOCK_MEMOIZATION);
    for (struct memo_entry *entry = memo.oldest, *newer; entry; entry = newer) {
        newer = entry->newer;
        if (entry->has_eviction_key && entry->eviction_key == eviction_key) free(detach(entry));
    }
    unlock(LOCK_MEMOIZATION);
}

EXPORT void halide_memoization_cache_cleanup(void) {
    lock(LOCK_MEMOIZATION);
    while (memo.oldest) free(detach(memo.oldest));
    unlock(LOCK_MEMOIZATION);
}
