/* Turns encoded bytes into stored pages: compressed, summed, and behind a header. */
#ifndef MDR_PARQUET_WRITE_PAGES_H
#define MDR_PARQUET_WRITE_PAGES_H

#include "parquet/page.h"

/* Set `compression` and zero the rest. */
typedef struct {
    mdr_compression compression;
    mdr_codec_state codecs;
    mdr_buffer compressed;
    /* Since mdr_page_writer_start_chunk(): */
    uint64_t uncompressed_bytes; /* With headers. */
    size_t futile_size;          /* Of the last page that the compressor could not shrink. */
    unsigned pages_to_skip;
} mdr_page_writer;

void mdr_page_writer_start_chunk(mdr_page_writer *writer);
/* Appends a version 1 data page or a dictionary page to `out`. */
mdr_status mdr_page_write(mdr_page_writer *writer, mdr_page_type type, mdr_encoding encoding,
                          size_t value_count, mdr_bytes body, mdr_buffer *out, mdr_error *err);
/* The size that `body` compresses to, or 0 when memory runs out. */
size_t mdr_page_compressed_size(mdr_page_writer *writer, mdr_bytes body);
void mdr_page_writer_free(mdr_page_writer *writer);

#endif
