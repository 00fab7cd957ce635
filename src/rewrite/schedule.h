/* Keeps every thread busy, whether the work is one huge partition or thousands of small ones. */
#ifndef MDR_REWRITE_SCHEDULE_H
#define MDR_REWRITE_SCHEDULE_H

#include "rewrite/sorter.h"

typedef mdr_status (*mdr_weighted_job)(void *state, size_t index, mdr_resources resources,
                                       mdr_error *err);

/* Starts jobs in order. One that is a large part of what remains gets all the resources to itself;
 * the others run side by side, each with one thread and a share of the memory. `rows` is by job. */
mdr_status mdr_schedule(const uint64_t *rows, size_t count, mdr_resources resources,
                        mdr_weighted_job job, void *state, mdr_error *err);

#endif
