/* What a frame holds until it is done or fails: scratch blocks, and jobs offered to other threads.
 */
#include "internal.h"

enum { SCRATCH_MARGIN = 256 };

/* Lies at the start of the margin before its block. */
struct halogen_scratch {
    struct halogen_scratch *next, **link;
    void *allocation;
    void (*finish)(void *block); /* if set, called just before the block is released */
};

EXPORT int halogen_acquire(halogen_frame *frame, int64_t bytes, const char *name, void **block) {
    const size_t extra = 2 * SCRATCH_MARGIN + BLOCK_ALIGNMENT;
    *block = NULL;
    if (UNLIKELY((uint64_t)bytes > PTRDIFF_MAX - extra)) {
        return halogen_fail(frame, halide_error_code_buffer_allocation_too_large,
                            "%s needs more memory than can be addressed. Compute it at an inner "
                            "loop, or bound the coordinates at which it is read.",
                            WORDS(string_word(name)));
    }
    void *allocation = halide_malloc(frame->user_context, (size_t)bytes + extra);
    if (UNLIKELY(!allocation)) {
        return halogen_fail(frame, halide_error_code_out_of_memory,
                            "out of memory: could not allocate %d bytes for %s.",
                            WORDS(bytes, string_word(name)));
    }
    struct halogen_scratch *scratch = (void *)round_up((uintptr_t)allocation, BLOCK_ALIGNMENT);
    *scratch = (struct halogen_scratch){frame->scratch, &frame->scratch, allocation, NULL};
    if (scratch->next) scratch->next->link = &scratch->next;
    frame->scratch = scratch;
    *block = (char *)scratch + SCRATCH_MARGIN;
    return 0;
}

EXPORT void halogen_release(halogen_frame *frame, void *block) {
    if (!block) return;
    struct halogen_scratch *scratch = (void *)((char *)block - SCRATCH_MARGIN);
    if (UNLIKELY(scratch->finish)) scratch->finish(block);
    *scratch->link = scratch->next;
    if (scratch->next) scratch->next->link = scratch->link;
    halide_free(frame->user_context, scratch->allocation);
}

struct halogen_job {
    struct halogen_job *next;
    struct tasks tasks;
    struct loop *loop; /* null if no other thread was offered it */
};
_Static_assert(sizeof(struct halogen_job) <= HALOGEN_JOB_WORDS * sizeof(int64_t), "job too large");

EXPORT void halogen_spawn(halogen_frame *frame, struct halogen_job *job, halide_task_t task,
                          void *closure) {
    *job = (struct halogen_job){frame->jobs, {frame->user_context, task, closure, 0, 1}, NULL};
    frame->jobs = job;
    if (pool_thread_count() > 1) job->loop = pool_offer(&job->tasks, 1, 1, rough_clock());
    if (job->loop && pool_could_wake(job->loop)) pool_wake(job->loop);
}

EXPORT int halogen_join(halogen_frame *frame, struct halogen_job *job) {
    struct halogen_job **link = &frame->jobs;
    while (*link != job) link = &(*link)->next;
    *link = job->next;
    if (job->loop) return pool_finish(job->loop);
    return halide_do_task(frame->user_context, job->tasks.task, 0, job->tasks.closure);
}

EXPORT void halogen_unwind(halogen_frame *frame) {
    /* A job that has not started would only compute something unused, or fail a second time. */
    for (; frame->jobs; frame->jobs = frame->jobs->next) {
        if (!frame->jobs->loop) continue;
        pool_fail(frame->jobs->loop, halide_error_code_generic_error);
        pool_finish(frame->jobs->loop);
    }
    while (frame->scratch) halogen_release(frame, (char *)frame->scratch + SCRATCH_MARGIN);
}
