/* An archive of a whole table or Parquet folder, through the operations that only read. */
#include <meander/meander.h>

#include "harness.h"

static mdr_status discard(void *state, const void *data, size_t size, mdr_error *err) {
    return MDR_OK;
}

static void scan(const char *where, double sample) {
    mdr_scan_options options = MDR_SCAN_OPTIONS_INIT;
    options.where = where;
    options.sample = sample;
    options.limit = 200;
    mdr_scan *query;
    if (!SUCCEEDS(mdr_table_scan(&query, fuzz_table, &options, &fuzz_error))) return;
    uint64_t count;
    mdr_explain_result plan = MDR_EXPLAIN_RESULT_INIT;
    SUCCEEDS(mdr_scan_explain(query, &plan, &fuzz_error));
    SUCCEEDS(mdr_scan_count(query, &count, &fuzz_error));
    SUCCEEDS(mdr_scan_write(query, &(mdr_sink){discard}, NULL, NULL, &fuzz_error));
    mdr_scan_close(query);
}

void fuzz(mdr_bytes input) {
    memory_files_unpack(input);
    mdr_status_report *report;
    mdr_optimize_options dry_run = MDR_OPTIMIZE_OPTIONS_INIT;
    dry_run.dry_run = true;
    switch (input.size % 5) {
    case 0: scan(NULL, 1); break;
    case 1: scan("i64 > 3", 0.5); break;
    case 2: SUCCEEDS(mdr_table_verify(fuzz_table, NULL, NULL, &fuzz_error)); break;
    case 3: SUCCEEDS(mdr_table_optimize(fuzz_table, &dry_run, NULL, &fuzz_error)); break;
    default:
        if (SUCCEEDS(mdr_table_status(&report, fuzz_table, NULL, &fuzz_error)))
            mdr_status_report_free(report);
    }
}
