/* The log that Spark's streaming file sink keeps. Files that it does not name are the output of
 * failed batches. */
#ifndef MDR_SOURCE_SPARK_LOG_H
#define MDR_SOURCE_SPARK_LOG_H

#include "source/walk.h"

#define MDR_SPARK_LOG_FOLDER "_spark_metadata"

/* Drops the uncommitted files from the listing of a folder that has such a log. */
mdr_status mdr_listing_keep_committed(mdr_listing *listing, mdr_store *store, mdr_arena *arena,
                                      mdr_error *err);

#endif
