/* meander verify */
#include "query.h"

static void report_fault(void *state, const mdr_fault *fault) {
    cli_listing *faults = state;
    if (!faults->call->json) {
        cli_say(faults->call, "%s: %s", fault->kind, fault->message);
        return;
    }
    cli_call *call = cli_listing_item(faults);
    cli_report_text(call, "kind", NULL, fault->kind);
    cli_report_text(call, "path", NULL, fault->path);
    cli_report_text(call, "message", NULL, fault->message);
    cli_report_end(call);
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_verify_options options = MDR_VERIFY_OPTIONS_INIT;
    mdr_verify_result result = MDR_VERIFY_RESULT_INIT;
    cli_listing faults = {call, "faults"};
    options.version = cli_number(call, "version", -1);
    options.quick = cli_given(call, "quick");
    options.found = report_fault;
    options.found_state = &faults;
    mdr_status status = mdr_table_verify(call->table, &options, &result, err);
    if (status != MDR_OK && !result.faults) return status;
    if (call->json || !result.faults) cli_listing_end(&faults);
    cli_report_version(call, "Version", result.version);
    cli_report_count(call, "files", "Files", result.files);
    cli_report_count(call, "rows", "Rows", result.rows);
    cli_report_size(call, "bytes", "Size", result.bytes);
    return status;
}

const cli_command verify_command = {
    .name = "verify",
    .order = 125,
    .summary = "Check the log and every live file for damage",
    .description = "Reads every row, and holds it to its checksums, statistics and key range. "
                   "Names each fault and exits 5 when there are any. Changes nothing.",
    .arguments = "TABLE",
    .opens_table = true,
    .flags = (const cli_flag[]){{"quick", CLI_SWITCH, NULL, "Read only the log and the footers"},
                                CLI_VERSION_FLAG,
                                {0}},
    .example = "meander verify flights",
    .run = run,
};
