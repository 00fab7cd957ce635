/* Reading JSON with json-c. Writers append text instead, which keeps numbers exact. */
#ifndef MDR_BASE_JSON_H
#define MDR_BASE_JSON_H

#include <json.h>

#include "base/buffer.h"

#define MDR_JSON_MAX_DEPTH 512

/* Parses text that holds exactly one object; anything else is MDR_CORRUPT. The caller releases
 * *out with json_object_put(). */
mdr_status mdr_json_parse(json_object **out, mdr_bytes text, mdr_error *err);

/* A member when `object` (which may be NULL) has it with that type, or else NULL or false. */
json_object *mdr_json_member(const json_object *object, const char *key, json_type type);
const char *mdr_json_string(const json_object *object, const char *key);
bool mdr_json_int64(const json_object *object, const char *key, int64_t *value);

#endif
