/* Encodes one leaf of a row group: its pages, statistics and column index. */
#ifndef MDR_PARQUET_WRITE_CHUNK_H
#define MDR_PARQUET_WRITE_CHUNK_H

#include "parquet/write/group.h"
#include "parquet/write/pages.h"
#include "parquet/write/values.h"

typedef struct {
    size_t first_row;
    size_t first_slot, slot_count;
    size_t first_value, value_count; /* Among the slots that have one. */
    mdr_bounds bounds;
} mdr_page_plan;

/* Scratch space. Set the page writer's compression and zero the rest. */
typedef struct {
    mdr_value_encoder values;
    mdr_page_writer page_writer;
    MDR_ARRAY(mdr_page_plan) plans;
    mdr_buffer body, bound;
} mdr_chunk_encoder;

/* Adds a chunk of the group's `row_count` rows to it. */
mdr_status mdr_chunk_encode(mdr_chunk_encoder *encoder, const mdr_stored_column *column,
                            const mdr_vector *vector, mdr_encoded_group *group, mdr_error *err);
void mdr_chunk_encoder_free(mdr_chunk_encoder *encoder);

#endif
