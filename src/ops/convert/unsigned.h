/* Unsigned 64-bit columns, which a table can only declare as decimals. */
#ifndef MDR_OPS_CONVERT_UNSIGNED_H
#define MDR_OPS_CONVERT_UNSIGNED_H

#include "table/snapshot.h"

/* Warns when one of a few of `files`, which are about to join the table, stores such a column. */
mdr_status mdr_warn_of_unsigned(const mdr_snapshot *snapshot, const mdr_data_file *files,
                                size_t count, mdr_error *err);

#endif
