/* The work of each operation, between its plan and its commit, when the session has a runner. */
#ifndef MDR_OPS_TASKS_OPERATIONS_H
#define MDR_OPS_TASKS_OPERATIONS_H

#include "ops/index/update.h"
#include "ops/merge/attempt.h"
#include "ops/optimize/plan.h"

static inline bool mdr_session_has_runner(const mdr_session *session) {
    return session->options.runner != NULL;
}

/* Every rewrite of the plan. */
mdr_status mdr_optimize_by_tasks(const mdr_optimize_plan *plan, mdr_transaction *transaction,
                                 mdr_error *err);
/* In place of mdr_index_update_execute(). */
mdr_status mdr_index_by_tasks(mdr_index_update *update, mdr_error *err);
/* After mdr_merge_prepare(). It fills the change's result. */
mdr_status mdr_merge_by_tasks(mdr_merge_attempt *now, mdr_error *err);

typedef struct {
    mdr_snapshot *snapshot;
    const mdr_snapshot *evolved;
    mdr_transaction *transaction;
    const mdr_append_options *options; /* With a layout. */
    const mdr_input *input;
    const mdr_schema *columns; /* The input's. */
    uint64_t rows_read;
} mdr_append_work;

mdr_status mdr_append_by_tasks(mdr_append_work *work, mdr_error *err);
/* What each of those tasks does, in append.c. The input must have `columns`. */
mdr_status mdr_append_part(mdr_append_work *work, mdr_error *err);

#endif
