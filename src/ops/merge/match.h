/* The columns that rows are matched on. Null matches null, NaN matches NaN, and -0 matches +0. */
#ifndef MDR_OPS_MERGE_MATCH_H
#define MDR_OPS_MERGE_MATCH_H

#include "column/batch.h"

/* Start it zeroed. Immutable once open. */
typedef struct {
    const mdr_schema *schema; /* The table's, projected on the match columns. */
    size_t *leaves;           /* Those of the table, by leaf of `schema`. */
    bool *is_used;            /* By leaf of the table. */
    size_t count;
} mdr_match;

mdr_status mdr_match_open(mdr_match *match, const mdr_schema *table, const char *table_name,
                          const char *const *names, size_t count, mdr_error *err);
void mdr_match_close(mdr_match *match);

/* Fills `hashes` with a uint64 for each row. The batch has the match's own schema, or starts with
 * the table's columns. */
mdr_status mdr_match_hash(mdr_buffer *hashes, const mdr_match *match, const mdr_batch *batch,
                          mdr_error *err);

/* For batches that start with the table's columns. */
bool mdr_match_equal(const mdr_match *match, const mdr_batch *a, size_t a_row, const mdr_batch *b,
                     size_t b_row);
void mdr_match_describe(mdr_buffer *out, const mdr_match *match, const mdr_batch *batch,
                        size_t row);

/* A column that has one value in each row: a primitive one, in no list or map. */
mdr_status mdr_find_flat_column(const mdr_field **out, const mdr_schema *table,
                                const char *table_name, const char *name, const char *flag,
                                mdr_error *err);

#endif
