/* The pool shares only loops that take long, and on one core only a pause lets others take tasks.
 */
#include <unistd.h>

#include "HalideRuntime.h"

static int pause_in_first_task(void *user_context, halide_task_t task, int index,
                               uint8_t *closure) {
    if (index == 0 && halide_get_num_threads() > 1) usleep(200);
    return task(user_context, index, closure);
}
