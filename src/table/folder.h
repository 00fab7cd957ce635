/* Parquet files without a log, seen as a table. */
#ifndef MDR_TABLE_FOLDER_H
#define MDR_TABLE_FOLDER_H

#include "table/snapshot.h"

/* Lists a file, folder or glob, and reads every footer: schemas unite, Hive folders become
 * partition columns, and files get statistics. `partition_types` (column name to type name)
 * overrides what is inferred. */
mdr_status mdr_snapshot_of_folder(mdr_snapshot **out, const mdr_table *table,
                                  mdr_properties partition_types, mdr_error *err);

/* For reading: the log's snapshot or, when there is no log, the folder's. */
mdr_status mdr_snapshot_of_anything(mdr_snapshot **out, const mdr_table *table, int64_t version,
                                    mdr_error *err);

#endif
