/* Files in Iceberg's AES GCM Stream format, over another provider: "AGS1", the block size as a
 * little-endian uint32, then a box for each block. A block's label is the file's name and the
 * block's number as a little-endian uint32. */
#ifndef MDR_STORAGE_ENCRYPT_STREAM_H
#define MDR_STORAGE_ENCRYPT_STREAM_H

#include <meander/storage.h>

#include "storage/encrypt/cipher.h"

#define MDR_AGS_BLOCK MDR_MIB /* The only size that Iceberg's reader takes. */
#define MDR_AGS_HEADER "AGS1\0\0\x10\0"
enum { MDR_AGS_HEADER_SIZE = 8 };

/* What opens a file. The format cannot tell that whole blocks are gone from the end, so the length
 * is kept with the key. */
typedef struct {
    mdr_cipher_key key;
    uint64_t length;
} mdr_file_secret;

/* Replaces `label` with that of a block. */
mdr_status mdr_ags_label(mdr_buffer *label, const char *location, uint64_t block, mdr_error *err);

/* Writes a new file under a fresh key. Start it zeroed, and close it after a failure too. */
typedef struct {
    const mdr_storage_provider *inner;
    void *handle;
    bool is_open, in_block;
    char *location;
    mdr_file_secret secret;
    mdr_box_writer box;
    mdr_buffer label, pending;
} mdr_ags_writer;

mdr_status mdr_ags_create(mdr_ags_writer *writer, const mdr_storage_provider *inner,
                          const char *location, mdr_error *err);
mdr_status mdr_ags_write(mdr_ags_writer *writer, mdr_bytes plain, mdr_error *err);
/* Gives what the inner provider's `finish` does. */
mdr_status mdr_ags_finish(mdr_ags_writer *writer, uint64_t *size, mdr_properties *metadata,
                          mdr_error *err);
void mdr_ags_close(mdr_ags_writer *writer);

/* Decrypted blocks, shared by a provider's files: Parquet is read in pieces far smaller than one.
 */
typedef struct mdr_block_cache mdr_block_cache;

mdr_block_cache *mdr_block_cache_create(uint64_t budget_bytes); /* NULL without memory. */
void mdr_block_cache_free(mdr_block_cache *cache);

/* An open file, which the caller fills in and owns. Threads may share it. */
typedef struct {
    const mdr_storage_provider *inner;
    void *handle;
    const char *location;
    mdr_file_secret secret;
    mdr_block_cache *cache;
} mdr_ags_reader;

uint64_t mdr_ags_stored_size(uint64_t length);
/* As a provider's `read`. */
mdr_status mdr_ags_read(const mdr_ags_reader *reader, uint64_t offset, uint8_t *data, size_t size,
                        size_t *count, mdr_error *err);
void mdr_ags_forget(const mdr_ags_reader *reader); /* Drops its blocks. Call it before freeing. */

#endif
