/* AES-256 through OpenSSL. A box is a random nonce, the GCM ciphertext, and its tag. */
#ifndef MDR_STORAGE_ENCRYPT_CIPHER_H
#define MDR_STORAGE_ENCRYPT_CIPHER_H

#include "base/buffer.h"

enum { MDR_NONCE_SIZE = 12, MDR_TAG_SIZE = 16, MDR_BOX_OVERHEAD = MDR_NONCE_SIZE + MDR_TAG_SIZE };

typedef struct {
    uint8_t bytes[32];
} mdr_cipher_key;

/* Writes boxes a piece at a time. Start it zeroed. */
typedef struct {
    struct evp_cipher_ctx_st *context;
} mdr_box_writer;

/* `label` is authenticated and not stored: opening needs the same. */
mdr_status mdr_box_begin(mdr_box_writer *writer, const mdr_cipher_key *key, mdr_bytes label,
                         uint8_t nonce[MDR_NONCE_SIZE], mdr_error *err);
mdr_status mdr_box_add(mdr_box_writer *writer, mdr_bytes plain, uint8_t *out, mdr_error *err);
mdr_status mdr_box_end(mdr_box_writer *writer, uint8_t tag[MDR_TAG_SIZE], mdr_error *err);
void mdr_box_writer_free(mdr_box_writer *writer);

/* Appends a whole box. */
mdr_status mdr_box_make(mdr_buffer *out, const mdr_cipher_key *key, mdr_bytes label,
                        mdr_bytes plain, mdr_error *err);
/* `out` has room for the box less its overhead, and is wiped on failure. MDR_CORRUPT when the box
 * was not made with this key and label, or has changed. */
mdr_status mdr_box_open(uint8_t *out, const mdr_cipher_key *key, mdr_bytes label, mdr_bytes box,
                        mdr_error *err);

/* XORs `data` with the CTR key stream number `stream`, from byte `offset` on. */
mdr_status mdr_cipher_in_place(const mdr_cipher_key *key, uint64_t stream, uint64_t offset,
                               uint8_t *data, size_t size, mdr_error *err);

void mdr_wipe(void *secret, size_t size);
void mdr_secret_free(mdr_buffer *secret); /* Wipes it first. */

#endif
