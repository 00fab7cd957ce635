#include "storage/s3/signature.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

enum { HASH_BYTES = 32, DATE_SIZE = 8 };

static void to_hex(char hex[MDR_SHA256_HEX_SIZE], const uint8_t hash[HASH_BYTES]) {
    for (size_t i = 0; i < HASH_BYTES; i++) {
        *hex++ = "0123456789abcdef"[hash[i] >> 4];
        *hex++ = "0123456789abcdef"[hash[i] & 15];
    }
    *hex = '\0';
}

bool mdr_sha256_hex(char hex[MDR_SHA256_HEX_SIZE], mdr_bytes data) {
    uint8_t hash[HASH_BYTES];
    if (!EVP_Digest(data.data, data.size, hash, NULL, EVP_sha256(), NULL)) return false;
    to_hex(hex, hash);
    return true;
}

/* Signs each text in turn, with the signature of the one before as the key. */
static bool sign_chain(char hex[MDR_SHA256_HEX_SIZE], mdr_bytes key, const char *const *texts,
                       size_t count) {
    uint8_t hashes[2][HASH_BYTES];
    for (size_t i = 0; i < count; i++) {
        if (!texts[i] || !HMAC(EVP_sha256(), key.data, (int)key.size, (const uint8_t *)texts[i],
                               strlen(texts[i]), hashes[i % 2], NULL))
            return false;
        key = (mdr_bytes){hashes[i % 2], HASH_BYTES};
    }
    to_hex(hex, key.data);
    return true;
}

static const char *header_names(const mdr_s3_signing *request, mdr_arena *arena) {
    const char *names = "";
    for (size_t i = 0; names && i < request->header_count; i++)
        names = mdr_arena_format(arena, "%s%s%.*s", names, i ? ";" : "",
                                 (int)strcspn(request->headers[i], ":"), request->headers[i]);
    return names;
}

static bool hash_request(char hex[MDR_SHA256_HEX_SIZE], const mdr_s3_signing *request,
                         const char *names) {
    mdr_buffer text = {0};
    mdr_buffer_printf(&text, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (size_t i = 0; i < request->header_count; i++)
        mdr_buffer_printf(&text, "%s\n", request->headers[i]);
    mdr_buffer_printf(&text, "\n%s\n%s", names, request->body_hash);
    bool is_hashed = !text.failed && mdr_sha256_hex(hex, mdr_buffer_bytes(&text));
    mdr_buffer_free(&text);
    return is_hashed;
}

const char *mdr_s3_authorization(const mdr_s3_signing *request, mdr_arena *arena) {
    char hash[MDR_SHA256_HEX_SIZE], signature[MDR_SHA256_HEX_SIZE];
    const char *names = header_names(request, arena);
    const char *key = mdr_arena_format(arena, "AWS4%s", request->secret);
    const char *scope = mdr_arena_format(arena, "%.*s/%s/s3/aws4_request", DATE_SIZE, request->time,
                                         request->region);
    if (!names || !key || !scope || !hash_request(hash, request, names)) return NULL;
    const char *chain[] = {
        mdr_arena_copy(arena, request->time, DATE_SIZE), request->region, "s3", "aws4_request",
        mdr_arena_format(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", request->time, scope, hash)};
    if (!sign_chain(signature, mdr_bytes_of(key), chain, MDR_COUNT_OF(chain))) return NULL;
    return mdr_arena_format(
        arena, "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        request->key_id, scope, names, signature);
}
