#include "table/schema_text.h"

#include "delta/schema_json.h"

mdr_status mdr_schema_spell(const char **out, const mdr_schema *schema, mdr_arena *arena,
                            mdr_error *err) {
    return mdr_schema_to_json(out, schema, arena, err);
}

mdr_status mdr_schema_parse(const mdr_schema **out, const char *json, mdr_error *err) {
    return mdr_schema_from_json(out, json, false, err);
}
