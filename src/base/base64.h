/* Base 64 with padding, as in RFC 4648. */
#ifndef MDR_BASE_BASE64_H
#define MDR_BASE_BASE64_H

#include "base/buffer.h"

void mdr_append_base64(mdr_buffer *out, mdr_bytes data);
/* Appends what `text` stands for. False when it is not base 64; check `out` for memory. */
bool mdr_append_base64_decoded(mdr_buffer *out, mdr_bytes text);

#endif
