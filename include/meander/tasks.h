/* Running an operation's work on other machines.
 *
 * Give a session a runner, and its optimize, append, merge, index creation and index refresh plan
 * on the calling machine, hand their work to the runner in stages of tasks, and commit once. A task
 * is bytes. A worker, on any machine that reaches the table's storage, turns it into an outcome,
 * which is bytes too. A task may run any number of times: only the outcome that the stage accepts
 * counts, and the files of every other attempt are deleted.
 *
 * Both sides must run the same release. Tasks hold the session's storage options, secrets included,
 * and tasks and outcomes hold statistics in the clear, so carry them as you would carry the rows.
 */
#ifndef MEANDER_TASKS_H
#define MEANDER_TASKS_H

#include <meander/merge.h>
#include <meander/scan.h>

/* Tasks that may all run at once. It is lent to the runner, for one thread at a time. */
typedef struct mdr_stage mdr_stage;

typedef struct mdr_runner {
    size_t struct_size;
    /* Has every task of the stage run, and gives an outcome of each to mdr_stage_accept(). It is
     * called on the operation's own thread. A failure, explained in `err` (never NULL), ends the
     * operation with that status. After a conflict with another writer the stages start again. */
    mdr_status (*run)(void *state, mdr_stage *stage, mdr_error *err);
    void *state;
    uint64_t workers;    /* How many tasks can run at once. 0: one. */
    uint64_t task_bytes; /* About how much stored data a task takes on. 0: chosen by the work. */
    /* NULL, or a name from mdr_stage_suspend(). The same append then goes on with that job. */
    const char *resumes;
} mdr_runner;
#define MDR_RUNNER_INIT MDR_INIT(mdr_runner)

/* Everything in it is lent as long as the stage. */
typedef struct {
    size_t struct_size;
    const char *name; /* "dealing", "writing", ... */
    uint64_t task_count;
    /* Every task starts with these bytes, so they need reach each machine only once. */
    const void *prefix;
    size_t prefix_size;
    /* An append or merge takes only its columns from its input, which must be an Arrow stream. Its
     * rows are given to workers, in parts. Such a stage has one task, to be run for each part. */
    bool takes_rows;
    uint8_t reserved[7];
} mdr_stage_info;
#define MDR_STAGE_INFO_INIT MDR_INIT(mdr_stage_info)

MDR_API void mdr_stage_describe(const mdr_stage *stage, mdr_stage_info *info);
/* Lends the bytes that follow the prefix in one task. NULL when there is no such task. */
MDR_API const void *mdr_stage_task(const mdr_stage *stage, uint64_t index, size_t *size);

/* For a stage that takes rows, before any outcome: how many parts they come in. */
MDR_API mdr_status mdr_stage_expect_parts(mdr_stage *stage, uint64_t count, mdr_error *err);

/* The first outcome of each task or part counts, and later ones are ignored. After a failure here
 * the operation fails, whatever the runner returns. */
MDR_API mdr_status mdr_stage_accept(mdr_stage *stage, const void *outcome, size_t size,
                                    mdr_error *err);

/* For hosts that plan an append in one process and commit it in another. The operation ends in
 * MDR_CANCELLED, and its task stays valid. Returns the job's name, lent as long as the stage, or
 * NULL for any other stage. Resume it, with the same options, to accept the outcomes, or to fail
 * and so delete what was written. Of two processes that resume it at once, one gets MDR_INVALID. */
MDR_API const char *mdr_stage_suspend(mdr_stage *stage);

/* Divides a scan into the tasks of one stage, for mdr_worker_scan(). They have no outcomes, and
 * stay valid until their version is vacuumed. The table's session must have a runner. */
MDR_API mdr_status mdr_table_divide_scan(mdr_table *table, const mdr_scan_options *options,
                                         mdr_error *err);

/* Runs tasks, one at a time. It builds the storage provider from the name and options in a task,
 * and keeps it for the other tasks of that job. */
typedef struct mdr_worker mdr_worker;

/* Threads, memory, the temporary folder and callbacks are the session's. */
MDR_API mdr_status mdr_worker_open(mdr_worker **out, mdr_session *session, mdr_error *err);
MDR_API void mdr_worker_close(mdr_worker *worker);

typedef struct {
    size_t struct_size;
    /* For a stage that takes rows. The call releases the stream, also on failure. */
    struct ArrowArrayStream *rows;
    uint64_t part; /* Counted from 0. A merge takes parts to come in this order. */
    /* For a merge with a function, which cannot travel in a task. */
    mdr_merge_function function;
    void *function_state;
} mdr_task_options;
#define MDR_TASK_OPTIONS_INIT MDR_INIT(mdr_task_options)

/* `task` is a stage's prefix and then one task's own bytes; damage or another stage's prefix is
 * MDR_INVALID. After success its files are durable, and its outcome has gone to `outcome`. A
 * failure leaves no file, unless it is the sink's: the outcome may then have arrived, and the job
 * keeps or deletes them. */
MDR_API mdr_status mdr_worker_run(mdr_worker *worker, const void *task, size_t size,
                                  const mdr_task_options *options, const mdr_sink *outcome,
                                  mdr_error *err);

/* One task's share of a divided scan. It outlives the worker. */
MDR_API mdr_status mdr_worker_scan(mdr_scan **out, mdr_worker *worker, const void *task,
                                   size_t size, mdr_error *err);

#endif
