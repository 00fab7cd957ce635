/* Writes rows as a run: fits or reuses a grid, sorts along the curve, cuts cubes, and rolls them up
 * into files. A guard fails the job unless the rows written are the rows read. */
#ifndef MDR_REWRITE_CLUSTER_H
#define MDR_REWRITE_CLUSTER_H

#include "layout/grid.h"
#include "rewrite/source.h"
#include "table/revision.h"

/* Takes over a finished file, also on failure. `file` is lent. */
typedef struct {
    mdr_status (*take)(void *state, const mdr_data_file *file, mdr_error *err);
    void *state;
} mdr_file_taker;

mdr_file_taker mdr_transaction_taker(mdr_transaction *transaction); /* Adds each as new. */

typedef struct {
    size_t threads;
    uint64_t memory_bytes;
} mdr_resources;

typedef struct {
    const mdr_snapshot *snapshot;
    const mdr_revision *revision;
    mdr_properties partition_values;
    const mdr_source *source;

    const mdr_grid *grid;         /* The grid to use. NULL: the next two choose one. */
    const mdr_data_file *newest;  /* Or NULL. Its grid is reused while it suits the rows. */
    const mdr_source *population; /* The rows to fit a grid on, when not the source's alone. */
    const char *run;              /* The run to write to. NULL: a new one, after `newest`'s. */

    mdr_resources resources;
    mdr_meter *meter; /* Or NULL. Advances by the source's rows in all. */
    mdr_file_taker taker;
} mdr_cluster_job;

mdr_status mdr_cluster(const mdr_cluster_job *job, mdr_error *err);

/* Writes each bin of a sealed spool as a new run of the partition that `partition_values` has for
 * it, and adds the files to the transaction. The spool has the columns of the snapshot's data
 * schema by name, and is taken to hold a quarter of the session's memory. `revision` is on that
 * schema. */
mdr_status mdr_cluster_spool(const mdr_snapshot *snapshot, const mdr_revision *revision,
                             const mdr_spool *spool, const mdr_properties *partition_values,
                             mdr_transaction *transaction, mdr_error *err);

#endif
