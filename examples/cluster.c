/* Clusters a Parquet folder or Delta table, and runs one query before and after:
 *
 *     cluster flights "delay > 120" date delay distance
 */
#include <inttypes.h>
#include <stdio.h>

#include <meander/meander.h>

static mdr_status convert(mdr_session *session, const char *location, const char *const *columns,
                          size_t column_count, mdr_error *err) {
    mdr_layout_options layout = MDR_LAYOUT_OPTIONS_INIT;
    layout.columns = columns;
    layout.column_count = column_count;
    mdr_convert_options options = MDR_CONVERT_OPTIONS_INIT;
    options.layout = &layout;
    return mdr_convert(session, location, &options, NULL, err);
}

static mdr_status optimize(mdr_table *table, mdr_error *err) {
    mdr_optimize_result result = MDR_OPTIMIZE_RESULT_INIT;
    mdr_status status = mdr_table_optimize(table, NULL, &result, err);
    if (status == MDR_OK) printf("rewrote %" PRIu64 " rows\n", result.write.rows_written);
    return status;
}

/* A real program would hand the stream to an Arrow library. To only count, use mdr_scan_count(). */
static mdr_status read_rows(mdr_scan *scan, int64_t *row_count, mdr_error *err) {
    struct ArrowArrayStream stream;
    mdr_status status = mdr_scan_stream(scan, &stream, err);
    if (status != MDR_OK) return status;
    struct ArrowArray batch;
    while (stream.get_next(&stream, &batch) == 0 && batch.release) {
        *row_count += batch.length;
        batch.release(&batch);
    }
    status = mdr_scan_stream_error(&stream, err);
    stream.release(&stream);
    return status;
}

static mdr_status query(mdr_table *table, const char *filter, mdr_error *err) {
    mdr_scan_options options = MDR_SCAN_OPTIONS_INIT;
    options.where = filter;
    mdr_explain_result plan = MDR_EXPLAIN_RESULT_INIT;
    int64_t row_count = 0;

    mdr_scan *scan;
    mdr_status status = mdr_table_scan(&scan, table, &options, err);
    if (status == MDR_OK) status = mdr_scan_explain(scan, &plan, err);
    if (status == MDR_OK) status = read_rows(scan, &row_count, err);
    if (status == MDR_OK)
        printf("found %" PRId64 " rows by reading %" PRIu64 " of %" PRIu64 "\n", row_count,
               plan.rows_read, plan.rows_total);
    mdr_scan_close(scan);
    return status;
}

int main(int count, char **arguments) {
    if (count < 4) {
        fprintf(stderr, "usage: cluster TABLE FILTER COLUMN...\n");
        return 2;
    }
    const char *location = arguments[1], *filter = arguments[2];
    const char *const *columns = (const char *const *)arguments + 3;

    mdr_error err;
    mdr_session *session;
    mdr_table *table = NULL;
    mdr_status status = mdr_session_open(&session, NULL, &err);
    if (status == MDR_OK) status = mdr_table_open(&table, session, location, &err);
    if (status == MDR_OK) status = query(table, filter, &err);
    if (status == MDR_OK) status = convert(session, location, columns, (size_t)count - 3, &err);
    if (status == MDR_OK) status = optimize(table, &err);
    if (status == MDR_OK) status = query(table, filter, &err);
    if (status != MDR_OK) fprintf(stderr, "cluster: %s\n", err.message);
    mdr_table_close(table);
    mdr_session_close(session);
    return status == MDR_OK ? 0 : 1;
}
