/* meander history */
#include "query.h"

static mdr_status visit(void *state, const mdr_commit_info *commit, mdr_error *err) {
    (void)err;
    cli_call *call = cli_listing_item(state);
    cli_report_integer(call, "version", "Version", commit->version);
    cli_report_time(call, "timestamp_ms", "Time", commit->timestamp_ms);
    cli_report_text(call, "operation", "Operation", commit->operation);
    cli_report_count(call, "files_added", "Files added", commit->files_added);
    cli_report_count(call, "files_removed", "Removed", commit->files_removed);
    cli_report_size(call, "bytes_added", "Written", commit->bytes_added);
    cli_report_size(call, "bytes_removed", NULL, commit->bytes_removed);
    cli_report_text(call, "engine", "Engine", commit->engine);
    cli_report_json(call, "parameters", NULL, commit->parameters);
    cli_report_json(call, "metrics", NULL, commit->metrics);
    cli_report_end(call);
    return MDR_OK;
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_history_options options = MDR_HISTORY_OPTIONS_INIT;
    options.limit = cli_number(call, "limit", -1);
    cli_listing commits = {call, "commits"};
    mdr_status status = mdr_table_history(call->table, &options, visit, &commits, err);
    if (status == MDR_OK) cli_listing_end(&commits);
    return status;
}

const cli_command history_command = {
    .name = "history",
    .order = 110,
    .summary = "List the commits",
    .description = "Newest first, whoever wrote them, as far back as the log goes.",
    .arguments = "TABLE",
    .opens_table = true,
    .flags =
        (const cli_flag[]){{"limit", CLI_NUMBER, "N", "Only the newest N", .positive = true}, {0}},
    .example = "meander history flights --limit 5",
    .run = run,
};
