#include "storage/encrypt/cipher.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "base/system.h"

enum { AES_BLOCK = 16 };

static mdr_status checked(bool succeeded, mdr_error *err) {
    return succeeded ? MDR_OK : mdr_fail(err, MDR_IO, "OpenSSL could not run AES-256");
}

/* With a NULL `out`, the bytes are only authenticated. */
static bool update(EVP_CIPHER_CTX *context, mdr_bytes in, uint8_t *out) {
    for (size_t done = 0; done < in.size; done += MDR_GIB) {
        int size = (int)MDR_MIN(in.size - done, MDR_GIB), written;
        if (!EVP_CipherUpdate(context, out ? out + done : NULL, &written, in.data + done, size))
            return false;
    }
    return true;
}

static bool finish(EVP_CIPHER_CTX *context) {
    uint8_t nothing[AES_BLOCK];
    int written;
    return EVP_CipherFinal_ex(context, nothing, &written) > 0;
}

mdr_status mdr_box_begin(mdr_box_writer *writer, const mdr_cipher_key *key, mdr_bytes label,
                         uint8_t nonce[MDR_NONCE_SIZE], mdr_error *err) {
    if (!writer->context && !(writer->context = EVP_CIPHER_CTX_new())) return mdr_no_memory(err);
    MDR_TRY(mdr_random_bytes(nonce, MDR_NONCE_SIZE, err));
    return checked(
        EVP_EncryptInit_ex(writer->context, EVP_aes_256_gcm(), NULL, key->bytes, nonce) &&
            update(writer->context, label, NULL),
        err);
}

mdr_status mdr_box_add(mdr_box_writer *writer, mdr_bytes plain, uint8_t *out, mdr_error *err) {
    return checked(update(writer->context, plain, out), err);
}

mdr_status mdr_box_end(mdr_box_writer *writer, uint8_t tag[MDR_TAG_SIZE], mdr_error *err) {
    return checked(
        finish(writer->context) &&
            EVP_CIPHER_CTX_ctrl(writer->context, EVP_CTRL_GCM_GET_TAG, MDR_TAG_SIZE, tag) > 0,
        err);
}

void mdr_box_writer_free(mdr_box_writer *writer) {
    EVP_CIPHER_CTX_free(writer->context);
    writer->context = NULL;
}

mdr_status mdr_box_make(mdr_buffer *out, const mdr_cipher_key *key, mdr_bytes label,
                        mdr_bytes plain, mdr_error *err) {
    uint8_t *box = mdr_buffer_extend(out, plain.size + MDR_BOX_OVERHEAD);
    if (!box) return mdr_no_memory(err);
    mdr_box_writer writer = {0};
    mdr_status status = mdr_box_begin(&writer, key, label, box, err);
    if (status == MDR_OK) status = mdr_box_add(&writer, plain, box + MDR_NONCE_SIZE, err);
    if (status == MDR_OK) status = mdr_box_end(&writer, box + MDR_NONCE_SIZE + plain.size, err);
    mdr_box_writer_free(&writer);
    return status;
}

mdr_status mdr_box_open(uint8_t *out, const mdr_cipher_key *key, mdr_bytes label, mdr_bytes box,
                        mdr_error *err) {
    if (box.size < MDR_BOX_OVERHEAD) return mdr_fail(err, MDR_CORRUPT, "it is cut short");
    mdr_bytes text = {box.data + MDR_NONCE_SIZE, box.size - MDR_BOX_OVERHEAD};
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    if (!context) return mdr_no_memory(err);
    void *tag = (void *)(text.data + text.size);
    mdr_status status =
        checked(EVP_DecryptInit_ex(context, EVP_aes_256_gcm(), NULL, key->bytes, box.data) &&
                    update(context, label, NULL) && update(context, text, out) &&
                    EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, MDR_TAG_SIZE, tag) > 0,
                err);
    if (status == MDR_OK && !finish(context))
        status = mdr_fail(err, MDR_CORRUPT, "it fails authentication");
    if (status != MDR_OK) mdr_wipe(out, text.size);
    EVP_CIPHER_CTX_free(context);
    return status;
}

mdr_status mdr_cipher_in_place(const mdr_cipher_key *key, uint64_t stream, uint64_t offset,
                               uint8_t *data, size_t size, mdr_error *err) {
    const uint64_t counter[] = {stream, __builtin_bswap64(offset / AES_BLOCK)};
    uint8_t skipped[AES_BLOCK] = {0};
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    if (!context) return mdr_no_memory(err);
    bool succeeded = EVP_EncryptInit_ex(context, EVP_aes_256_ctr(), NULL, key->bytes,
                                        (const uint8_t *)counter) &&
                     update(context, (mdr_bytes){skipped, offset % AES_BLOCK}, skipped) &&
                     update(context, (mdr_bytes){data, size}, data);
    EVP_CIPHER_CTX_free(context);
    return checked(succeeded, err);
}

void mdr_wipe(void *secret, size_t size) {
    if (size) OPENSSL_cleanse(secret, size);
}

void mdr_secret_free(mdr_buffer *secret) {
    mdr_wipe(secret->data, secret->capacity);
    mdr_buffer_free(secret);
}
