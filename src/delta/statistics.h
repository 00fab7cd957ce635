/* A file's statistics, as JSON in the log. */
#ifndef MDR_DELTA_STATISTICS_H
#define MDR_DELTA_STATISTICS_H

#include "column/schema.h"
#include "column/value.h"

/* Appends them for `bounds`, which go by leaf of `schema`, in a form that every reader prunes
 * safely with. */
void mdr_statistics_write(mdr_buffer *out, const mdr_schema *schema, uint64_t row_count,
                          const mdr_bounds *bounds);

/* Fills `bounds` for the flagged leaves, widened to cover what other writers round or leave out.
 * What is missing or unreadable is unknown; only memory can fail. Bytes go in `arena`. */
mdr_status mdr_statistics_read(const char *json, const mdr_schema *schema, const bool *wanted_leaf,
                               mdr_bounds *bounds, mdr_arena *arena, mdr_error *err);

#endif
