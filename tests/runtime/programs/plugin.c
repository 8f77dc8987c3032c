/* A shared library that leaves the runtime with threads, scratch memory and a memoized entry. */
#include <stdatomic.h>
#include <unistd.h>

#include "halogen_abi.h"

enum { THREADS = 3 };

static int task(void *arrived, int index, uint8_t *closure) {
    halogen_frame frame = {0};
    void *small, *large;
    if (halogen_acquire(&frame, 1000, "", &small)) return 1;
    if (halogen_acquire(&frame, 4 << 20, "", &large)) return 1;
    halogen_memo_keep(&frame, "f", NULL, 0, &index, sizeof index, NULL);
    ++*(atomic_int *)arrived;
    while (*(atomic_int *)arrived < THREADS) usleep(100);
    halogen_unwind(&frame);
    return 0;
}

int run_plugin(void) {
    atomic_int arrived = 0;
    halide_set_num_threads(THREADS);
    return halide_do_par_for(&arrived, task, 0, THREADS, NULL);
}
