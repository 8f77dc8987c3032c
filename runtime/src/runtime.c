/* The whole runtime as one translation unit, which makes one archive member: libraries that each
 * carry it then link together and share a single copy. */
#define _GNU_SOURCE

#include "allocator.c"
#include "buffer_checks.c"
#include "cpu_features.c"
#include "debug_file.c"
#include "device.c"
#include "float_text.c"
#include "frame.c"
#include "hooks.c"
#include "large_blocks.c"
#include "lifetime.c"
#include "memoization.c"
#include "messages.c"
#include "overlap.c"
#include "parallel_for.c"
#include "platform_posix.c"
#include "platform_windows.c"
#include "profiler.c"
#include "thread_pool.c"
#include "tracing.c"
#include "update_locks.c"
