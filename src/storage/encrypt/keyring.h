/* Master keys, and sealing values under them.
 *
 * A keyring makes one random envelope key and has the master wrap that. Each sealed value carries
 * the wrapped envelope key, so it stands alone, yet a key service is asked once per writer rather
 * than once per file. A sealed value is the byte 1, the wrapped key's size as a little-endian
 * uint16, the wrapped key, and a box under the envelope key with all of that as its label. */
#ifndef MDR_STORAGE_ENCRYPT_KEYRING_H
#define MDR_STORAGE_ENCRYPT_KEYRING_H

#include "storage/encrypt/cipher.h"

typedef struct mdr_keyring mdr_keyring; /* Many threads may use it at once. */

/* Whether storage options name a master key. */
bool mdr_keys_are_given(mdr_properties options);

/* Borrows the options. No key is read until one is needed. */
mdr_status mdr_keyring_open(mdr_keyring **out, mdr_properties options, mdr_error *err);
void mdr_keyring_close(mdr_keyring *keyring);

/* Fails now if sealing would. */
mdr_status mdr_keyring_prepare(mdr_keyring *keyring, mdr_error *err);
/* Both append to `out`. A wrong key is MDR_INVALID, and a changed value MDR_CORRUPT. */
mdr_status mdr_keyring_seal(mdr_keyring *keyring, mdr_bytes value, mdr_buffer *out, mdr_error *err);
mdr_status mdr_keyring_unseal(mdr_keyring *keyring, mdr_bytes sealed, mdr_buffer *out,
                              bool *is_stale, mdr_error *err);

#endif
