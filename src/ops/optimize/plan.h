/* Chooses the files that an optimize rewrites, from metadata alone. */
#ifndef MDR_OPS_OPTIMIZE_PLAN_H
#define MDR_OPS_OPTIMIZE_PLAN_H

#include <meander/optimize.h>

#include "rewrite/cluster.h"
#include "table/partition.h"

/* Files of one partition that become one run. */
typedef struct {
    const mdr_partition *partition;
    const mdr_data_file **files;
    size_t file_count;
    size_t population_count; /* Fit a grid on this many of `files`, which may go on past the end. */
    uint64_t bytes, rows;
} mdr_rewrite;

typedef struct {
    mdr_snapshot *snapshot;
    mdr_revision revision;
    bool fits_anew;
    mdr_rewrite *rewrites; /* The most useful first. */
    size_t rewrite_count;
    uint64_t files, bytes, bytes_remaining;
    uint64_t fraction_bytes; /* What the fraction came to. */
    mdr_arena arena;
} mdr_optimize_plan;

/* Fills in the defaults, and refuses options that make no sense. */
mdr_status mdr_optimize_options_read(mdr_optimize_options *options,
                                     const mdr_optimize_options *given, mdr_error *err);

/* On the table's latest version. Unless 0, `fraction_bytes` stands in for the options' fraction.
 * Free the plan after a failure too. */
mdr_status mdr_optimize_plan_make(mdr_optimize_plan *plan, const mdr_table *table,
                                  const mdr_optimize_options *options, uint64_t fraction_bytes,
                                  mdr_error *err);
void mdr_optimize_plan_free(mdr_optimize_plan *plan);

/* Fills in all of the job but its resources, meter and taker. Its sources live in `arena`. */
mdr_status mdr_rewrite_job(mdr_cluster_job *job, const mdr_optimize_plan *plan,
                           const mdr_rewrite *rewrite, mdr_arena *arena, mdr_error *err);

#endif
