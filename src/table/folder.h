/* Parquet files without a log, seen as a table. */
#ifndef MDR_TABLE_FOLDER_H
#define MDR_TABLE_FOLDER_H

#include "source/walk.h"
#include "table/snapshot.h"

/* Lists a file, folder or glob, and reads every footer: schemas unite, Hive folders become
 * partition columns, and files get statistics. `partition_types` (column name to type name)
 * overrides what is inferred. */
mdr_status mdr_snapshot_of_folder(mdr_snapshot **out, const mdr_table *table,
                                  mdr_properties partition_types, mdr_error *err);

/* The same for a folder that is to become a table. It also refuses types that a table cannot
 * store, and files that belong to another table. */
mdr_status mdr_snapshot_to_convert(mdr_snapshot **out, const mdr_table *table,
                                   mdr_properties partition_types, mdr_error *err);

/* Describes those of `listing`'s files that are Parquet as files of `snapshot`, in `arena`.
 * MDR_INVALID when one does not fit the table's columns or partitions. */
mdr_status mdr_folder_describe_for(const mdr_data_file **out, size_t *count,
                                   const mdr_snapshot *snapshot, const mdr_listing *listing,
                                   mdr_arena *arena, mdr_error *err);

/* For reading: the log's snapshot or, when there is no log, the folder's. */
mdr_status mdr_snapshot_of_anything(mdr_snapshot **out, const mdr_table *table, int64_t version,
                                    mdr_error *err);

#endif
