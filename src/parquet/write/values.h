/* Chooses a chunk's encoding from its values, and encodes them.
 *
 * Only encodings that Spark, DuckDB, Polars and delta-rs all read are chosen. That leaves out
 * BYTE_STREAM_SPLIT, on which Spark's vectorised reader fails, and the delta encodings for
 * fixed-length bytes, on which Polars does. */
#ifndef MDR_PARQUET_WRITE_VALUES_H
#define MDR_PARQUET_WRITE_VALUES_H

#include "parquet/write/columns.h"
#include "parquet/write/dictionary.h"
#include "parquet/write/pages.h"

/* Start it zeroed, and reuse it. */
typedef struct {
    const mdr_stored_column *column;
    mdr_encoding encoding;
    bool byte_aligned;  /* Differences or codes are widened, for the compressor. */
    mdr_vector present; /* The chunk without its nulls. Borrows its buffers. */
    mdr_vector stored;  /* The same, but as bytes where the column stores numbers in bytes. */
    mdr_chunk_dictionary dictionary;
    mdr_buffer compacted, fixed_offsets, fixed_bytes, integers, trial;
} mdr_value_encoder;

/* Starts a chunk, borrowing `vector` until the next. Both are false when memory runs out. */
bool mdr_value_encoder_start(mdr_value_encoder *encoder, const mdr_stored_column *column,
                             const mdr_vector *vector);
/* `range` is that of the values when they are stored as integers, or else NULL. `pages` is
 * asked how well samples compress. */
bool mdr_value_encoder_choose(mdr_value_encoder *encoder, const mdr_integer_range *range,
                              mdr_page_writer *pages);
void mdr_value_encoder_free(mdr_value_encoder *encoder);

/* These append to `out`, and leave a failure there. `first` counts present values. */
void mdr_encode_dictionary_page(const mdr_value_encoder *encoder, mdr_buffer *out);
void mdr_encode_values(mdr_value_encoder *encoder, size_t first, size_t count, mdr_buffer *out);
/* Levels with their length, as a version 1 page has them. NULL `levels` are all `max_level`, and
 * those above it are taken as it. */
void mdr_encode_levels(mdr_value_encoder *encoder, const uint8_t *levels, size_t count,
                       uint8_t max_level, mdr_buffer *out);

size_t mdr_count_levels(const uint8_t *levels, size_t count, uint8_t level); /* Equal to it. */

#endif
