/* The integer kernels of the writer: ranges, bit-packing, and the run-length and delta encodings.
 * Encoders append to `out`, and leave a failure there. */
#ifndef MDR_PARQUET_WRITE_INTEGERS_H
#define MDR_PARQUET_WRITE_INTEGERS_H

#include "base/buffer.h"

static inline unsigned mdr_bits_needed(uint64_t largest) {
    return largest ? 64 - (unsigned)__builtin_clzll(largest) : 0;
}

/* One of an array of signed integers of `width` 4 or 8. */
static inline int64_t mdr_integer_at(const void *values, size_t width, size_t index) {
    return width == 4 ? ((const int32_t *)values)[index] : ((const int64_t *)values)[index];
}

typedef struct {
    int64_t min, max;
} mdr_integer_range;

/* Of signed integers of `width` 4 or 8. `count` is not 0. */
mdr_integer_range mdr_range_of_integers(const void *values, size_t width, size_t count);
/* Of floats or doubles, without their NaNs, which it counts. */
size_t mdr_range_of_reals(const void *values, size_t width, size_t count, double *min, double *max);

/* `bits` (at most 32) for each value, padded with zeros to a multiple of eight values. */
void mdr_encode_packed(mdr_buffer *out, const uint32_t *values, size_t count, unsigned bits);
/* Parquet's mixture of runs and packed values, without a length or width before it. */
void mdr_encode_runs(mdr_buffer *out, const uint32_t *values, size_t count, unsigned bits);
/* DELTA_BINARY_PACKED, of signed integers of `width` 4 or 8. */
void mdr_encode_deltas(mdr_buffer *out, const void *values, size_t width, size_t count);
/* The same encoding in whole bytes and from one minimum, so that equal differences are equal bytes
 * for a compressor to find. */
void mdr_encode_aligned_deltas(mdr_buffer *out, const int64_t *values, size_t count);
/* About how many bits mdr_encode_deltas() would spend on each value, judging by a sample. */
double mdr_estimate_delta_bits(const void *values, size_t width, size_t count);

#endif
