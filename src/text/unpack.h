/* A file's bytes in order, decompressed when they begin as gzip or zstd does. */
#ifndef MDR_TEXT_UNPACK_H
#define MDR_TEXT_UNPACK_H

#include "storage/store.h"

typedef struct mdr_unpacker mdr_unpacker;

mdr_status mdr_unpacker_open(mdr_unpacker **out, mdr_file *file, mdr_error *err); /* Borrows it. */
void mdr_unpacker_close(mdr_unpacker *unpacker);

/* Appends `size` bytes to `out`, or fewer at the end, which sets *ended. Compressed data that is
 * damaged or cut short is MDR_CORRUPT. */
mdr_status mdr_unpacker_read(mdr_unpacker *unpacker, mdr_buffer *out, size_t size, bool *ended,
                             mdr_error *err);

#endif
