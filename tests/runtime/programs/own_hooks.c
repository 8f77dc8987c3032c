/* Replaces hooks by defining them, and prints each use that the runtime makes of them. */
#include <stdio.h>
#include <stdlib.h>

#include "halogen_abi.h"

void halide_error(void *context, const char *message) { printf("error %s\n", message); }
void halide_print(void *context, const char *text) { printf("print %s\n", text); }
void *halide_malloc(void *context, size_t bytes) { return puts("malloc"), malloc(bytes); }
void halide_free(void *context, void *block) { puts("free"), free(block); }
int halide_can_use_target_features(int count, const uint64_t *mask) { return puts("features"), 1; }

int halide_do_task(void *context, halide_task_t task, int index, uint8_t *closure) {
    return printf("task %d\n", index), 0;
}

int halide_do_par_for(void *context, halide_task_t task, int min, int extent, uint8_t *closure) {
    return puts("loop"), halide_default_do_par_for(context, task, min, extent, closure);
}

int main(void) {
    halogen_frame frame = {0};
    void *block;
    halogen_fail(&frame, -1, "one", NULL);
    halogen_print(&frame, "two", NULL);
    halogen_acquire(&frame, 1, "f", &block);
    halogen_release(&frame, block);
    halogen_require_features(NULL, NULL, 0, NULL);
    return halogen_parallel_for(&frame, NULL, 1, NULL);
}
