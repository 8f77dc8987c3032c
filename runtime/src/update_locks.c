/* Spin locks for atomic updates that no single instruction can make. */
#include "internal.h"

enum { UPDATE_LOCK_BITS = 8, SPINS_BEFORE_YIELD = 256 };

static struct { _Alignas(CACHE_LINE) atomic_bool is_locked; } update_locks[1 << UPDATE_LOCK_BITS];

static atomic_bool *lock_for(const void *address) {
    return &update_locks[hash_address((uintptr_t)address, UPDATE_LOCK_BITS)].is_locked;
}

EXPORT void halogen_lock(const void *address) {
    watch_forks();
    atomic_bool *is_locked = lock_for(address);
    while (atomic_exchange_explicit(is_locked, true, memory_order_acquire)) {
        for (unsigned spins = 1; LOAD_RELAXED(*is_locked); spins++) {
            if (spins % SPINS_BEFORE_YIELD == 0) os_yield();
            spin_pause();
        }
    }
}

EXPORT void halogen_unlock(const void *address) {
    atomic_store_explicit(lock_for(address), false, memory_order_release);
}

/* In the child of a fork, where their holders do not exist. */
static void update_locks_reset(void) {
    for (size_t i = 0; i < COUNT_OF(update_locks); i++) update_locks[i].is_locked = false;
}
