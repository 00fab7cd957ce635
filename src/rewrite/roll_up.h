/* Encodes a sort's buckets on many threads, and rolls their cubes up into files in order. */
#ifndef MDR_REWRITE_ROLL_UP_H
#define MDR_REWRITE_ROLL_UP_H

#include "rewrite/guard.h"
#include "rewrite/run_writer.h"
#include "rewrite/sorter.h"

typedef struct {
    const mdr_sorter *sorter; /* Sealed. */
    size_t first_bucket, bucket_count;
    const mdr_sorted_rows *loaded; /* The only bucket, when the caller has loaded it; or NULL. */
    const mdr_revision *revision;
    size_t threads;
    mdr_status (*wrote)(void *state, uint64_t rows, mdr_error *err); /* Or NULL. */
    void *state;
} mdr_roll_up_options;

/* Ends the last file, and adds what was encoded to `written`. */
mdr_status mdr_roll_up(mdr_run_writer *writer, const mdr_roll_up_options *options,
                       mdr_tally *written, mdr_error *err);

#endif
