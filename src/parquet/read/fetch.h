/* Brings a reader's bytes from storage, in few requests and bounded memory.
 *
 * When all that some row groups need fits the allowance, it is preloaded, with neighbouring spans
 * joined. Otherwise each column reads ahead through a window, which is its share of the allowance.
 */
#ifndef MDR_PARQUET_READ_FETCH_H
#define MDR_PARQUET_READ_FETCH_H

#include "parquet/footer.h"

typedef MDR_ARRAY(mdr_file_span) mdr_span_list;

/* Set the first two fields and zero the rest. */
typedef struct {
    mdr_file *file;
    size_t window_bytes;
    mdr_span_list spans; /* The preloaded ones, ascending. */
    MDR_ARRAY(size_t) places;
    mdr_buffer preloaded;
} mdr_fetcher;

typedef struct {
    uint64_t offset;
    mdr_buffer bytes;
} mdr_window; /* Start it zeroed. */

/* The bytes that a reader may hold ahead of its need: more where requests cost more. */
uint64_t mdr_fetch_allowance(const mdr_file *file);
size_t mdr_fetch_window_bytes(const mdr_file *file, size_t column_count);

/* Replaces what is preloaded with `spans`, in any order, whose sizes fit the allowance. */
mdr_status mdr_fetcher_preload(mdr_fetcher *fetcher, const mdr_file_span *spans, size_t count,
                               mdr_error *err);
void mdr_fetcher_free(mdr_fetcher *fetcher);

/* Gives the bytes of `span`, and any that are at hand after them, followed by slack. It reads ahead
 * no further than `useful_end`. A span too large for the window goes into `spare`. The bytes last
 * until the next use of either. */
mdr_status mdr_fetch(mdr_fetcher *fetcher, mdr_window *window, mdr_file_span span,
                     uint64_t useful_end, mdr_buffer *spare, mdr_bytes *out, mdr_error *err);

#endif
