/* The memory that rows take in a batch once their codes have become strings. */
#ifndef MDR_REWRITE_ROW_SIZES_H
#define MDR_REWRITE_ROW_SIZES_H

#include "column/batch.h"

uint64_t mdr_slots_size(const mdr_vector *vector, size_t first_slot, size_t count);
uint64_t mdr_batch_size(const mdr_batch *batch);
/* Fills `buffer` with a uint64 for each row. */
mdr_status mdr_row_sizes(mdr_buffer *buffer, const mdr_batch *batch, mdr_error *err);
/* No row is larger. It is quick, and gives up on repeated columns with UINT64_MAX. */
uint64_t mdr_row_size_bound(const mdr_batch *batch);
/* The least that a row can take. */
size_t mdr_least_row_size(const mdr_schema *schema);

#endif
