/* Small text helpers. None depends on the locale. */
#ifndef MDR_BASE_TEXT_H
#define MDR_BASE_TEXT_H

#include "base/buffer.h"

bool mdr_starts_with(const char *text, const char *prefix);
bool mdr_ends_with(const char *text, const char *suffix);
bool mdr_equal_ignoring_case(const char *a, const char *b); /* ASCII letters only. */

/* The whole text as a decimal integer; false when it is anything else, or too large. */
bool mdr_parse_int64(const char *text, int64_t *value);

/* The bytes in the character at `data`, or 0 when it is not valid UTF-8. `size` is not 0. */
size_t mdr_utf8_character_size(const uint8_t *data, size_t size);
bool mdr_utf8_is_valid(mdr_bytes text);

/* Appends `text` as a JSON string, quotes included. Invalid UTF-8 becomes U+FFFD. */
void mdr_append_json_string(mdr_buffer *out, mdr_bytes text);

/* The value under `key`, or NULL. */
const char *mdr_properties_get(mdr_properties properties, const char *key);
/* A deep copy; NULL values stay NULL. False when memory runs out. */
bool mdr_properties_copy(mdr_properties *copy, mdr_properties properties, mdr_arena *arena);

#endif
