/* Finding the files to adopt. */
#ifndef MDR_OPS_CONVERT_ADOPT_H
#define MDR_OPS_CONVERT_ADOPT_H

#include "table/snapshot.h"

/* Describes, in `arena`, the Parquet files in the table's folder that it never logged. They must
 * meet what the table demands of new rows; only then, and only to check that, are rows read. */
mdr_status mdr_find_adoptable(const mdr_data_file **out, size_t *count,
                              const mdr_snapshot *snapshot, mdr_arena *arena, mdr_error *err);

#endif
