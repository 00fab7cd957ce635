/* Builds a chunk's dictionary, or finds out cheaply that it would not pay. */
#ifndef MDR_PARQUET_WRITE_DICTIONARY_H
#define MDR_PARQUET_WRITE_DICTIONARY_H

#include "column/vector.h"
#include "parquet/write/integers.h"

/* Start it zeroed, and reuse it. */
typedef struct {
    size_t count;       /* Distinct entries; 0 after giving up. */
    mdr_buffer codes;   /* A uint32 for each value. */
    mdr_buffer entries; /* Numbers at the values' width, or an mdr_bytes each that borrows them. */

    mdr_buffer table;      /* Hashed or direct. */
    uint32_t *local_codes; /* By a shared dictionary's code: ours plus one. Zero between calls. */
    size_t local_code_capacity;
    mdr_buffer used_codes;
} mdr_chunk_dictionary;

/* Marking which of a few entries occur can stop once all have. This is where to look next, after
 * `done` of `count` values. */
static inline size_t mdr_marking_end(size_t done, size_t count) {
    return MDR_MIN(done * 4 + 256, count);
}

/* `values` has some slots, and no nulls. Gives up when there are, or seem to be, more than `limit`
 * distinct ones. `range` is that of integers, or NULL. False when memory runs out. */
bool mdr_chunk_dictionary_build(mdr_chunk_dictionary *dictionary, const mdr_vector *values,
                                const mdr_integer_range *range, size_t limit);
void mdr_chunk_dictionary_free(mdr_chunk_dictionary *dictionary);

#endif
