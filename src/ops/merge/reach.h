/* Which files, cubes and rows a merge's input can match, worked out from its match columns. */
#ifndef MDR_OPS_MERGE_REACH_H
#define MDR_OPS_MERGE_REACH_H

#include "ops/merge/match.h"
#include "ops/merge/search.h"

typedef struct mdr_reach mdr_reach; /* Once sealed, threads share it. */

/* For an input of `row_count` rows. Borrows the change and the match. */
mdr_status mdr_reach_open(mdr_reach **out, mdr_change *change, const mdr_match *match,
                          uint64_t row_count, mdr_error *err);
void mdr_reach_close(mdr_reach *reach);

/* Input rows, which start with the table's columns. */
mdr_status mdr_reach_add(mdr_reach *reach, const mdr_batch *rows, mdr_error *err);
/* Marks the change's targets that must be searched. */
mdr_status mdr_reach_seal(mdr_reach *reach, mdr_error *err);

/* In place of sealing, once there are rows. The first lends a few rows of the match columns that
 * hold each one's least and greatest value. The second takes the rows added for such extremes, and
 * leaves the reach fit only for mdr_reach_could_match(). */
mdr_status mdr_reach_extremes(mdr_batch **out, mdr_reach *reach, mdr_error *err);
mdr_status mdr_reach_seal_extremes(mdr_reach *reach, mdr_error *err);

/* The two questions of a search. The rows selected include every match, and very few others. */
mdr_status mdr_reach_narrow(const mdr_reach *reach, size_t target, const mdr_table_file *file,
                            mdr_candidates *out, mdr_error *err);
mdr_status mdr_reach_select(const mdr_reach *reach, const mdr_batch *batch, mdr_buffer *rows,
                            size_t *count, mdr_error *err);
/* Frees what only those two need. */
void mdr_reach_end_search(mdr_reach *reach);

/* By its statistics, for a file that another writer has added. `reach` is an mdr_reach. */
bool mdr_reach_could_match(void *reach, const mdr_data_file *file);

#endif
