/* Files in a table's folder that its log does not name. */
#ifndef MDR_OPS_INSPECT_UNKNOWN_H
#define MDR_OPS_INSPECT_UNKNOWN_H

#include "table/snapshot.h"

/* Their paths below the folder, sorted, in `arena`. Hidden files and deletion vectors do not count,
 * nor do files that the log has removed. There are none without a log. */
mdr_status mdr_find_unknown_files(const char *const **paths, size_t *count,
                                  const mdr_snapshot *snapshot, mdr_arena *arena, mdr_error *err);

#endif
