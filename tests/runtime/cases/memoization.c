#include "harness.h"

enum { ENTRY_BYTES = 1000 };

static void keep(const char *identity, int64_t key, const int64_t *eviction_key) {
    char data[ENTRY_BYTES];
    memset(data, (int)key, sizeof data);
    halogen_memo_keep(FRAME, identity, &key, 1, data, sizeof data, eviction_key);
}

static bool has(const char *identity, int64_t key) {
    char data[ENTRY_BYTES];
    int64_t found = -1;
    halogen_memo_find(FRAME, identity, &key, 1, data, sizeof data, &found);
    CHECK(found == 0 || (found == 1 && data[0] == (char)key && data[ENTRY_BYTES - 1] == (char)key));
    return found;
}

TEST(an_entry_is_named_by_identity_key_and_size) {
    char identity[] = "f";
    keep(identity, 1, NULL);
    identity[0] = 'g';
    CHECK(has("f", 1) && !has("f", 2) && !has("g", 1));
    int64_t found;
    halogen_memo_find(FRAME, "f", WORDS(1), 1, identity, 1, &found);
    CHECK(!found);
    halogen_memo_keep(FRAME, "empty", NULL, 0, NULL, 0, NULL);
    halogen_memo_find(FRAME, "empty", NULL, 0, NULL, 0, &found);
    CHECK(found);
    halide_memoization_cache_cleanup();
    CHECK(!has("f", 1));
}

TEST(the_least_recently_used_entry_goes_first) {
    halide_memoization_cache_set_size(3.5 * ENTRY_BYTES);
    for (int key = 1; key <= 3; key++) keep("f", key, NULL);
    CHECK(has("f", 1));
    keep("f", 4, NULL);
    CHECK(!has("f", 2) && has("f", 1) && has("f", 3) && has("f", 4));
    halide_memoization_cache_set_size(1);
    CHECK(!has("f", 4));
    keep("f", 5, NULL);
    CHECK(has("f", 5));
}

TEST(eviction_keys_choose_entries) {
    keep("f", 1, WORDS(0));
    keep("f", 2, WORDS(9));
    keep("f", 3, NULL);
    halide_memoization_cache_evict(NULL, 0);
    CHECK(!has("f", 1) && has("f", 2) && has("f", 3));
}

static int use_cache(void *user_context, int index, uint8_t *closure) {
    if (!has("f", index % 37)) keep("f", index % 37, WORDS(index % 3));
    if (index % 101 == 0) halide_memoization_cache_evict(NULL, 1);
    return 0;
}

TEST(threads_share_the_cache) {
    halide_set_num_threads(8);
    halide_memoization_cache_set_size(20 * ENTRY_BYTES);
    CHECK(halogen_parallel_for(FRAME, use_cache, 20000, NULL) == 0);
}

static int64_t digest_of(const halide_buffer_t *buffer) {
    int64_t digest;
    halogen_memo_digest(buffer, &digest);
    return digest;
}

TEST(a_digest_visits_no_more_elements_than_memory_holds) {
    uint8_t pixel = 1;
    halide_buffer_t *everywhere = BUFFER(UINT(8), &pixel, {0, INT32_MAX, 0}, {0, INT32_MAX, 0});
    int64_t before = digest_of(everywhere);
    pixel = 2;
    CHECK(digest_of(everywhere) != before);
    CHECK(digest_of(BUFFER(UINT(8), NULL, {0, 0, 1}, {0, INT32_MAX, 1}, {0, INT32_MAX, 1})) !=
          digest_of(BUFFER(UINT(8), NULL, {7, 0, 1}, {0, INT32_MAX, 1}, {0, INT32_MAX, 1})));
}
