/* Calls any pipeline, on buffers of any shape that lie between guard pages. */
#ifndef CALLS_H
#define CALLS_H

#include "harness.h"
#include "pipelines.h"

struct operand {
    const halide_filter_argument_t *described;
    halide_scalar_value_t scalar;
    halide_buffer_t buffer;
    halide_dimension_t dim[MOST_DIMENSIONS];
    uint8_t *memory; /* from guarded_malloc, or null */
};

/* It points into itself, so it cannot be copied. */
struct call {
    const struct pipeline *pipeline;
    int count;
    struct operand operands[MOST_ARGUMENTS];
    void *argv[MOST_ARGUMENTS];
};

#define FOR_OPERANDS(name, call) \
    for (struct operand *name = (call)->operands; name < (call)->operands + (call)->count; name++)

/* More elements than this would make a test slow. */
enum { MANY_ELEMENTS = 1 << 15 };

/* The one that the environment variable PIPELINE names. */
const struct pipeline *chosen_pipeline(void);

/* Zeroes, of which the first or the last is next to a guard. Null if there is no such room. */
void *guarded_malloc(double bytes);
void guarded_free(void *memory);

bool is_scalar(const struct operand *operand);
bool is_output(const struct operand *operand);
/* 0 if an extent is negative. */
double count_elements(const struct operand *operand);
double span_bytes(const struct operand *operand);
void set_scalar(struct operand *operand, double value);
/* Makes the strides dense, in the order of the sample's. */
void pack_strides(const struct call *call, struct operand *operand);

/* Takes the samples, with no memory yet. */
void start_call(struct call *call, const struct pipeline *pipeline);
/* An input gets random values, unless it has many. False if there is no room. */
bool give_memory(struct operand *operand);
void start_usual_call(struct call *call, const struct pipeline *pipeline);
void end_call(struct call *call);

/* Checks that the outputs are what the unscheduled pipeline gives on dense buffers, and that
 * nothing between their elements was written. Clears them. Does nothing, and is false, if that one
 * refuses.
 */
bool check_outputs(struct call *call);

#endif
