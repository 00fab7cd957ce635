/* The decoder's inner loops. Inputs and outputs must be followed by MDR_BUFFER_SLACK bytes, which
 * may be read and overwritten. Each uses AVX2 where that helps and is allowed. */
#ifndef MDR_PARQUET_READ_KERNELS_H
#define MDR_PARQUET_READ_KERNELS_H

#include "base/buffer.h"

/* Numbers `first` to `first + count - 1` of those packed at `width` bits, lowest bit first. The
 * width is at most that of the output. */
void mdr_unpack_8(uint8_t *out, const uint8_t *packed, size_t first, size_t count, unsigned width);
void mdr_unpack_32(uint32_t *out, const uint8_t *packed, size_t first, size_t count,
                   unsigned width);
void mdr_unpack_64(uint64_t *out, const uint8_t *packed, size_t first, size_t count,
                   unsigned width);

uint32_t mdr_highest_code(const uint32_t *codes, size_t count);
uint8_t mdr_highest_level(const uint8_t *levels, size_t count);
size_t mdr_count_level(const uint8_t *levels, size_t count, uint8_t level);

/* out[i] = entries[codes[i]], for entries of 1, 4, 8 or 16 bytes. */
void mdr_look_up(void *out, const void *entries, size_t width, const uint32_t *codes, size_t count);

/* Undoes BYTE_STREAM_SPLIT: byte b of value i is streams[b * stride + i]. */
void mdr_join_streams(uint8_t *out, const uint8_t *streams, size_t stride, size_t width,
                      size_t count);

/* Moves the first `present` values to the slots whose level is `max_def`, and zeroes the others. */
void mdr_spread_values(void *values, size_t width, size_t present, const uint8_t *def,
                       uint8_t max_def, size_t count);
/* The same for the ends of strings, where a null repeats the end before it. ends[-1] is read. */
void mdr_spread_ends(uint32_t *ends, size_t present, const uint8_t *def, uint8_t max_def,
                     size_t count);

#endif
