/* Decompresses Snappy. Most tables arrive in it, and Debian's libsnappy 1.1.9 takes about 1.7
 * times as long over the short copies of Parquet pages. */
#ifndef MDR_PARQUET_READ_SNAPPY_H
#define MDR_PARQUET_READ_SNAPPY_H

#include "base/buffer.h"

/* False unless the input gives exactly `size` bytes. Touches nothing outside either. */
bool mdr_snappy_decompress(mdr_bytes input, uint8_t *out, size_t size);

#endif
