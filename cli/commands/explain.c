/* meander explain */
#include "query.h"

static void report_counts(cli_call *call, const mdr_explain_result *result) {
    const struct {
        const char *key;
        uint64_t count;
    } counts[] = {
        {"files_total", result->files_total},
        {"files_read", result->files_read},
        {"cubes_read", result->cubes_read},
        {"rows_total", result->rows_total},
        {"rows_read", result->rows_read},
        {"sources_total", result->sources_total},
        {"sources_read", result->sources_read},
        {"columns_total", result->columns_total},
        {"columns_read", result->columns_read},
        {"files_pruned_by_partition", result->files_pruned_by_partition},
        {"files_pruned_by_statistics", result->files_pruned_by_statistics},
        {"cubes_pruned", result->cubes_pruned},
        {"rows_pruned_by_partition", result->rows_pruned_by_partition},
        {"rows_pruned_by_file", result->rows_pruned_by_file},
        {"rows_pruned_by_cube", result->rows_pruned_by_cube},
        {"rows_pruned_by_page", result->rows_pruned_by_page},
        {"files_pruned_by_sample", result->files_pruned_by_sample},
        {"rows_pruned_by_sample", result->rows_pruned_by_sample},
    };
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        cli_report_count(call, counts[i].key, NULL, counts[i].count);
}

static void show_part(cli_call *call, const char *label, uint64_t part, uint64_t whole) {
    const char *text = cli_format("%s of %s", cli_count_text(part), cli_count_text(whole));
    if (whole) text = cli_format("%s (%s)", text, cli_share_text((double)part / (double)whole));
    cli_report_text(call, NULL, label, text);
}

static void show_counts(cli_call *call, const mdr_explain_result *result) {
    show_part(call, "Rows read", result->rows_read, result->rows_total);
    show_part(call, "Files read", result->files_read, result->files_total);
    if (result->sources_total)
        show_part(call, "Source files read", result->sources_read, result->sources_total);
    cli_report_count(call, NULL, "Cubes read", result->cubes_read);
    show_part(call, "Columns read", result->columns_read, result->columns_total);
    if (result->rows_read == result->rows_total) return;
    cli_report_object(call, NULL, "Rows skipped");
    if (result->rows_pruned_by_sample)
        cli_report_count(call, NULL, "by sample", result->rows_pruned_by_sample);
    if (result->rows_pruned_by_partition)
        cli_report_count(call, NULL, "by partition", result->rows_pruned_by_partition);
    cli_report_count(call, NULL, "by file", result->rows_pruned_by_file);
    cli_report_count(call, NULL, "by cube", result->rows_pruned_by_cube);
    cli_report_count(call, NULL, "by page", result->rows_pruned_by_page);
    cli_report_end(call);
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_scan_options options = cli_query(call);
    mdr_explain_result result = MDR_EXPLAIN_RESULT_INIT;
    mdr_scan *scan;
    mdr_status status = mdr_table_scan(&scan, call->table, &options, err);
    if (status == MDR_OK) status = mdr_scan_explain(scan, &result, err);
    if (status == MDR_OK) {
        cli_report_version(call, NULL, mdr_scan_version(scan));
        report_counts(call, &result);
        show_counts(call, &result);
        cli_report_text(call, "sample_note", NULL, result.sample_note);
        if (result.sample_note) cli_say(call, "%s", result.sample_note);
    }
    mdr_scan_close(scan);
    return status;
}

const cli_command explain_command = {
    .name = "explain",
    .order = 80,
    .summary = "Show how much a scan would read",
    .description = "Reads the log, footers and page indexes, and no rows. TABLE may be anything "
                   "that scan takes.",
    .arguments = "TABLE",
    .opens_table = true,
    .flags = (const cli_flag[]){CLI_QUERY_FLAGS, {0}},
    .example = "meander explain flights --where \"delay > 120 AND distance < 500\"",
    .run = run,
};
