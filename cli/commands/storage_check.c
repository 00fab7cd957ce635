#include "cli.h"

static void report_check(void *state, const char *name, const char *failure) {
    cli_call *call = state;
    cli_report_object(call, NULL, NULL);
    cli_report_text(call, "name", "Check", name);
    cli_report_text(call, NULL, "Result", failure ? failure : "passed");
    cli_report_text(call, "failure", NULL, failure);
    cli_report_end(call);
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_storage_check_options options = MDR_STORAGE_CHECK_OPTIONS_INIT;
    options.file_count = (uint64_t)cli_number(call, "files", 0);
    options.checked = report_check;
    options.callback_state = call;
    cli_report_array(call, "checks", "");
    mdr_status status = mdr_storage_check(call->session, call->arguments.items[0], &options, err);
    cli_report_end(call);
    return status;
}

const cli_command storage_check_command = {
    .name = "storage check",
    .order = 160,
    .summary = "Test that a storage provider keeps its promises",
    .description = "Writes, reads, lists and races in a new folder inside FOLDER, then deletes its "
                   "files. Run it on a plug-in, or before trusting a new server with a table.",
    .arguments = "FOLDER",
    .flags = (const cli_flag[]){{"files", CLI_NUMBER, "N",
                                 "Files in the long listing (default: 1100)", .positive = true},
                                {0}},
    .example = "meander storage check scratch",
    .run = run,
};
