/* The compiled pipelines of a test program. test_linked.py writes the table. */
#ifndef PIPELINES_H
#define PIPELINES_H

#include "HalideRuntime.h"

enum { MOST_ARGUMENTS = 6, MOST_DIMENSIONS = 4 };

/* An argument that the pipeline accepts. */
struct sample {
    double scalar;
    halide_dimension_t dim[MOST_DIMENSIONS];
};

struct pipeline {
    const char *name;
    int (*run)(void **);
    int (*run_unscheduled)(void **); /* or `run` again */
    const halide_filter_metadata_t *(*metadata)(void);
    bool scans; /* its work grows with its inputs, and not just with its outputs */
    struct sample samples[MOST_ARGUMENTS];
};

/* Ends with a null name. */
extern const struct pipeline pipelines[];

#endif
