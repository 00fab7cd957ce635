/* A packet is some rows and their keys as compact bytes, for one process to write and read. Each
 * column's numbers are stored as distances from their least, in as few bytes as hold them. */
#ifndef MDR_REWRITE_SORT_PACKET_H
#define MDR_REWRITE_SORT_PACKET_H

#include "column/batch.h"

/* The most bytes that `packet_count` packets take which hold the batch's rows between them. */
size_t mdr_packets_bound(const mdr_batch *batch, size_t packet_count);

/* Where the next packet of a batch starts. */
typedef struct {
    const mdr_batch *batch;
    const uint64_t *keys;
    const uint32_t *const *translations; /* By leaf: the code to store for each code, or NULL. */
    size_t row;
    size_t *slots; /* By leaf. */
} mdr_packet_cursor;

/* Packs the next `row_count` rows, and returns the packet's end. Adds their size in a batch to
 * *size. */
uint8_t *mdr_packet_write(uint8_t *out, mdr_packet_cursor *cursor, size_t row_count,
                          uint64_t *size);

/* Adds the `row_count` rows of the packets that fill `packets` to a batch, and their keys to
 * `keys`. Stored codes are those of `dictionaries`, by leaf. */
mdr_status mdr_packets_read(mdr_batch *batch, mdr_buffer *keys, mdr_bytes packets, size_t row_count,
                            mdr_dictionary *const *dictionaries, mdr_error *err);

#endif
