/* A bounded, evenly spread sample of some columns. The same rows always give the same sample. */
#ifndef MDR_REWRITE_SAMPLE_H
#define MDR_REWRITE_SAMPLE_H

#include "rewrite/sorter.h"
#include "rewrite/source.h"

/* Start it zeroed, and free it after a failure too. Long strings are cut. */
typedef struct {
    mdr_batch rows;
    mdr_index_columns columns; /* In `rows`. */
    mdr_source_costs costs; /* The mean row and the largest reader, in the parts that were read. */
} mdr_sample;

/* How many rows to sample for a layout of so many cubes. */
size_t mdr_sample_size(uint64_t cube_count);

/* About `size` rows, or fewer if memory is short. `columns` belong to `schema`, the source's. */
mdr_status mdr_sample_source(mdr_sample *out, const mdr_source *source, const mdr_schema *schema,
                             const mdr_index_columns *columns, size_t size, mdr_session *session,
                             mdr_resources resources, mdr_error *err);
mdr_status mdr_sample_batch(mdr_sample *out, const mdr_batch *batch,
                            const mdr_index_columns *columns, size_t size, mdr_error *err);
void mdr_sample_free(mdr_sample *sample);

#endif
