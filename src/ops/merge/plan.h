/* Gives each arriving row a file to join, and divides the writing into independent tasks. */
#ifndef MDR_OPS_MERGE_PLAN_H
#define MDR_OPS_MERGE_PLAN_H

#include "ops/merge/change.h"

typedef enum {
    MDR_PATCH_DROP,   /* Every row goes, and none comes. */
    MDR_PATCH_WALK,   /* Copies the untouched cubes and rewrites the others. */
    MDR_PATCH_RESORT, /* Too many rows arrive to hold: sorts all again, within the run. */
    MDR_PATCH_NEW_RUN /* Sorts the rows of `own_bin` and of its files, if any, into a new run. */
} mdr_patch_kind;

/* Replaces some neighbouring files of one chain. It reads their bins of the removals and of the
 * placed rows, and nothing that another task writes. */
typedef struct {
    mdr_patch_kind kind;
    size_t first, count; /* Of the targets. */
    size_t own_bin;      /* Placed rows that join no file, or MDR_NONE. */
    mdr_properties partition_values;
    const mdr_data_file *newest; /* For a new run: as in mdr_cluster_job. */
    uint64_t rows;               /* About how many it writes. */
} mdr_patch;

/* Start it zeroed. */
typedef struct {
    const mdr_change *change;
    mdr_marked_spool placed; /* The arrivals, each in the bin of its target or in a later one. */
    MDR_ARRAY(mdr_patch) tasks;
} mdr_patch_plan;

/* The change's edits are sealed. Free the plan after a failure too. */
mdr_status mdr_patch_plan_make(mdr_patch_plan *plan, mdr_change *change, mdr_error *err);
/* Seals the edits and writes the change's history first. */
mdr_status mdr_change_plan_files(mdr_patch_plan *plan, mdr_change *change, mdr_error *err);
void mdr_patch_plan_free(mdr_patch_plan *plan);

#endif
