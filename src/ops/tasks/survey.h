/* Hands the files that a filter may match to tasks. Whether a file's tier is fair depends on its
 * whole run, which only the planner sees, so the answer travels with the file. */
#ifndef MDR_OPS_TASKS_SURVEY_H
#define MDR_OPS_TASKS_SURVEY_H

#include "filter/filter.h"
#include "ops/tasks/job.h"
#include "ops/tasks/task.h"
#include "table/dealt_runs.h"

/* Both lists are by file of the job's snapshot. `tiers` may be NULL. */
void mdr_stage_divide_survey(mdr_stage *stage, const mdr_verdict *verdicts,
                             const mdr_file_tier *tiers);

/* Reads a task's share, and makes it the files of the task's table. Gives their tiers. */
mdr_file_tier *mdr_task_take_survey(mdr_task *task);

#endif
