/* A data file of a table, whatever lists it: a log, or a folder. */
#ifndef MDR_SOURCE_DATA_FILE_H
#define MDR_SOURCE_DATA_FILE_H

#include "base/memory.h"

/* Where to find the rows that were deleted from a file without rewriting it. */
typedef struct {
    char storage_type;
    const char *path_or_inline;
    int64_t offset; /* -1 when absent. */
    int64_t size, cardinality;
} mdr_deletion_vector;

typedef struct {
    uint64_t offset, size;
} mdr_file_part;

/* Everything is borrowed, usually from an arena. */
typedef struct {
    const char *path; /* Percent-encoded, relative or absolute; exactly as the log spells it. */
    uint64_t size;
    int64_t modified_ms;
    int64_t row_count;               /* Deleted rows included. -1 when the statistics don't say. */
    mdr_properties partition_values; /* By physical name. A NULL or empty value is null. */
    mdr_properties tags;
    const char *statistics;                     /* Delta's JSON, or NULL. */
    const mdr_deletion_vector *deletion_vector; /* Or NULL. */
    const mdr_file_part *part; /* NULL, but for Parquet that lies inside a task's spill file. */
} mdr_data_file;

static inline uint64_t mdr_data_file_bytes(const mdr_data_file *file) {
    return file->part ? file->part->size : file->size;
}

#endif
