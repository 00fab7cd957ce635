/* AWS Signature Version 4. curl's own neither sorts nor encodes the URL that it signs. */
#ifndef MDR_STORAGE_S3_SIGNATURE_H
#define MDR_STORAGE_S3_SIGNATURE_H

#include "base/buffer.h"

#define MDR_SHA256_HEX_SIZE 65
bool mdr_sha256_hex(char hex[MDR_SHA256_HEX_SIZE], mdr_bytes data);

typedef struct {
    const char *key_id, *secret, *region;
    const char *time; /* As in 20130524T000000Z. */
    const char *method;
    const char *path, *query;   /* Encoded. The query is sorted, and each name has its "=". */
    const char *const *headers; /* "name:value", in lower case up to the colon, and sorted. */
    size_t header_count;
    const char *body_hash;
} mdr_s3_signing;

/* The whole Authorization line, in `arena`. NULL without memory. */
const char *mdr_s3_authorization(const mdr_s3_signing *request, mdr_arena *arena);

#endif
