/* Page compression and checksums. */
#ifndef MDR_PARQUET_CODEC_H
#define MDR_PARQUET_CODEC_H

#include "base/buffer.h"

typedef enum { /* Parquet's numbers. */
               MDR_CODEC_NONE = 0,
               MDR_CODEC_SNAPPY = 1,
               MDR_CODEC_GZIP = 2,
               MDR_CODEC_LZO = 3,
               MDR_CODEC_BROTLI = 4,
               MDR_CODEC_LZ4_HADOOP = 5,
               MDR_CODEC_ZSTD = 6,
               MDR_CODEC_LZ4_RAW = 7
} mdr_codec;

typedef struct {
    mdr_codec codec;
    int level;
} mdr_compression;

/* "zstd[:LEVEL]", "snappy", "lz4", "gzip" or "none"; otherwise MDR_INVALID. */
mdr_status mdr_compression_parse(mdr_compression *out, const char *text, mdr_error *err);

/* The libraries' contexts, made on first use. Start it zeroed. One thread at a time. */
typedef struct {
    void *zstd_compressor, *zstd_decompressor, *gzip_compressor, *gzip_decompressor;
} mdr_codec_state;
void mdr_codec_state_free(mdr_codec_state *state);

/* Appends to `out`. */
mdr_status mdr_compress(mdr_codec_state *state, mdr_compression compression, mdr_bytes input,
                        mdr_buffer *out, mdr_error *err);
/* MDR_CORRUPT unless the input gives exactly `size` bytes. */
mdr_status mdr_decompress(mdr_codec_state *state, mdr_codec codec, mdr_bytes input, void *out,
                          size_t size, mdr_error *err);

uint32_t mdr_crc32(mdr_bytes data);

#endif
