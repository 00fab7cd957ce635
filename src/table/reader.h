/* Reads a table's file as logical rows: deletion vectors, column mapping, widened types, missing
 * columns and partition values are all applied. */
#ifndef MDR_TABLE_READER_H
#define MDR_TABLE_READER_H

#include "filter/filter.h"
#include "parquet/file.h"
#include "table/snapshot.h"

/* Immutable once open, so threads share it. Borrows the snapshot and the data file. */
typedef struct {
    const mdr_snapshot *snapshot;
    const mdr_data_file *entry;
    mdr_parquet_file *parquet;
    uint64_t live_row_count;
    struct mdr_deleted_rows *deleted; /* NULL without a deletion vector. */
} mdr_table_file;

/* A file that the log names and storage lacks is MDR_CORRUPT. */
mdr_status mdr_table_file_open(mdr_table_file **out, const mdr_snapshot *snapshot,
                               const mdr_data_file *entry, mdr_error *err);
void mdr_table_file_close(mdr_table_file *file);

typedef struct {
    const mdr_schema *schema;    /* The snapshot's schema, or any projection of it. */
    const mdr_row_range *ranges; /* In the file's stored rows. NULL: all. */
    size_t range_count;
    size_t batch_rows, batch_bytes; /* 0: the usual. */
} mdr_table_read_options;

/* The stream borrows `file`. */
mdr_status mdr_table_file_read(mdr_stream **out, const mdr_table_file *file,
                               const mdr_table_read_options *options, mdr_error *err);

/* Tests a filter on the snapshot's schema against partition values and the log's statistics,
 * without I/O. */
mdr_status mdr_table_file_test(mdr_verdict *verdict, const mdr_snapshot *snapshot,
                               const mdr_data_file *entry, const mdr_filter *filter,
                               mdr_error *err);

#endif
