/* Running numbered jobs on several threads. */
#ifndef MDR_BASE_PARALLEL_H
#define MDR_BASE_PARALLEL_H

#include "base/error.h"

/* `worker` is below the thread count, and no two running jobs share it: use it to find scratch
 * space. `err` is never NULL. */
typedef mdr_status (*mdr_job)(void *state, size_t index, size_t worker, mdr_error *err);

/* Runs jobs 0 to count - 1, starting them in order, on at most `threads` threads of which the
 * caller is one. After a failure no more start, and the failure of the lowest job is returned. */
mdr_status mdr_parallel(size_t threads, size_t count, mdr_job job, void *state, mdr_error *err);

#endif
