#include "cli.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_optimize_options options = MDR_OPTIMIZE_OPTIONS_INIT;
    options.revision = cli_number(call, "revision", -1);
    options.fraction = cli_fraction(call, "fraction", 0);
    options.max_bytes = (uint64_t)cli_number(call, "max-bytes", INT64_MAX);
    options.max_duration_ms = cli_number(call, "max-duration", -1);
    options.full = cli_given(call, "full");
    options.dry_run = cli_given(call, "dry-run");
    options.where = cli_text(call, "where");
    mdr_optimize_result result = MDR_OPTIMIZE_RESULT_INIT;
    mdr_status status = mdr_table_optimize(call->table, &options, &result, err);
    if (status != MDR_OK && !result.commits) return status;
    cli_report_write(call, &result.write);
    cli_report_count(call, "commits", result.commits > 1 ? "Commits" : NULL, result.commits);
    cli_report_count(call, "files_to_rewrite", options.dry_run ? "Files to rewrite" : NULL,
                     result.files_to_rewrite);
    cli_report_size(call, "bytes_to_rewrite", result.commits ? "Taken on" : "To rewrite",
                    result.bytes_to_rewrite);
    cli_report_size(call, "bytes_remaining", "Remaining", result.bytes_remaining);
    if (options.dry_run)
        cli_report_size(call, "temporary_bytes", "Temporary space", result.temporary_bytes);
    return status;
}

const cli_command optimize_command = {
    .name = "optimize",
    .order = 20,
    .summary = "Index staged files, and join runs",
    .description = "Rewrites files into clustered ones with the same rows. By itself, it indexes "
                   "all of staging and joins runs of similar size.",
    .arguments = "TABLE",
    .opens_table = true,
    .groups = CLI_WRITE_FLAGS,
    .flags =
        (const cli_flag[]){
            {"revision", CLI_NUMBER, "N", "Take only this revision's files; 0 is staging"},
            {"fraction", CLI_FRACTION, "F", "Take this share of their bytes, oldest first",
             .positive = true},
            {"full", CLI_SWITCH, NULL, "Leave one run in each partition"},
            {"where", CLI_TEXT, "FILTER", "Take only the partitions that match"},
            {"max-bytes", CLI_SIZE, "BYTES", "Take on at most this much, most useful work first"},
            {"max-duration", CLI_DURATION, "TIME", "Start nothing new after this long"},
            {0}},
    .example = "meander optimize flights --fraction 0.25\nmeander optimize flights",
    .run = run,
};
