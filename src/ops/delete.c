/* A file whose statistics prove that every row goes is dropped unread, unless the change data feed
 * needs its rows. */
#include "ops/merge/search.h"

typedef struct {
    const mdr_table *table;
    mdr_delete_options options;
    mdr_merge_result result;

    mdr_change change;
    mdr_filter *filter, *projected;
    const mdr_schema *columns;
} deletion;

static mdr_status narrow(void *state, size_t target, const mdr_table_file *file,
                         mdr_candidates *out, mdr_error *err) {
    (void)target;
    return mdr_table_file_prune(out, file, ((const deletion *)state)->filter, err);
}

static mdr_status select_rows(void *state, const mdr_batch *batch, mdr_buffer *rows, size_t *count,
                              mdr_error *err) {
    return mdr_filter_select(((const deletion *)state)->projected, batch, false, rows, count, err);
}

static mdr_status remove_rows(void *state, const mdr_batch *rows, const mdr_origin *origins,
                              mdr_error *err) {
    return mdr_change_remove(&((deletion *)state)->change, MDR_CHANGE_DELETE, rows, origins, err);
}

static bool could_match(void *state, const mdr_data_file *file) {
    const deletion *work = state;
    mdr_verdict verdict;
    return mdr_table_file_test(&verdict, work->change.table, file, work->filter, NULL) != MDR_OK ||
           verdict != MDR_MATCHES_NONE;
}

static mdr_status parse_filter(deletion *work, mdr_error *err) {
    const mdr_snapshot *table = work->change.table;
    MDR_TRY(mdr_filter_parse(&work->filter, work->options.where, table->schema, table->name, err));
    bool *used = mdr_calloc(table->schema->leaf_count, sizeof *used);
    if (!used) return mdr_no_memory(err);
    mdr_filter_mark_leaves(work->filter, used);
    mdr_status status = mdr_schema_project(&work->columns, table->schema, used, err);
    mdr_free(used);
    MDR_TRY(status);
    return mdr_filter_rebind(&work->projected, work->filter, work->columns, err);
}

static mdr_status test_files(deletion *work, mdr_error *err) {
    mdr_change *change = &work->change;
    for (size_t i = 0; i < change->targets.count; i++) {
        mdr_target *target = &change->targets.items[i];
        mdr_verdict verdict;
        MDR_TRY(mdr_table_file_test(&verdict, change->table, target->file, work->filter, err));
        target->is_searched = verdict != MDR_MATCHES_NONE;
        if (verdict != MDR_MATCHES_ALL || !target->is_counted || change->records_changes) continue;
        target->removed_rows = target->live_rows;
        change->result.rows_deleted += target->live_rows;
    }
    return MDR_OK;
}

static mdr_status run(deletion *work, mdr_error *err) {
    mdr_change *change = &work->change;
    MDR_TRY(mdr_change_open(change, work->table, "delete", err));
    MDR_TRY(parse_filter(work, err));
    MDR_TRY(mdr_change_begin(change, MDR_WRITE_CHANGE, "DELETE", change->snapshot->schema, err));
    MDR_TRY(mdr_transaction_describe(change->transaction, "predicate", work->options.where, err));
    mdr_transaction_watch_additions(change->transaction, could_match, work);
    MDR_TRY(test_files(work, err));
    mdr_search search = {work->columns, narrow, select_rows,
                         change->records_changes ? remove_rows : NULL, work};
    MDR_TRY(mdr_search_run(&search, change, err));
    return mdr_change_finish(change, false, err);
}

static mdr_status try_once(void *state, mdr_error *err) {
    deletion *job = state, work = *job;
    work.change.dry_run = job->options.dry_run;
    mdr_status status = run(&work, err);
    job->result = work.change.result;
    mdr_filter_free(work.projected);
    mdr_filter_free(work.filter);
    mdr_schema_release(work.columns);
    mdr_change_close(&work.change);
    return status;
}

mdr_status mdr_table_delete(mdr_table *table, const mdr_delete_options *options,
                            mdr_merge_result *result, mdr_error *err) {
    deletion job = {table, MDR_DELETE_OPTIONS_INIT};
    MDR_TRY(mdr_options_read(&job.options, options, err));
    if (!job.options.where)
        return mdr_fail(err, MDR_INVALID, "delete needs --where; to delete every row, give TRUE");
    MDR_TRY(mdr_retry_conflicts(table->session, try_once, &job, err));
    mdr_result_write(result, &job.result);
    return MDR_OK;
}
