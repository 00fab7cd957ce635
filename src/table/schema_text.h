/* A schema as JSON, spelled as the table format spells it, for keeping one in a setting. */
#ifndef MDR_TABLE_SCHEMA_TEXT_H
#define MDR_TABLE_SCHEMA_TEXT_H

#include "column/schema.h"

/* In `arena`. Refuses, by name, what a table cannot hold. */
mdr_status mdr_schema_spell(const char **out, const mdr_schema *schema, mdr_arena *arena,
                            mdr_error *err);
mdr_status mdr_schema_parse(const mdr_schema **out, const char *json, mdr_error *err);

#endif
