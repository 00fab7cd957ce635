#include "input.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_delete_options options = {sizeof options, cli_text(call, "where"),
                                  cli_given(call, "dry-run")};
    mdr_merge_result result = MDR_MERGE_RESULT_INIT;
    mdr_status status = mdr_table_delete(call->table, &options, &result, err);
    if (status == MDR_OK) cli_report_change(call, &result, false);
    return status;
}

const cli_command delete_command = {
    .name = "delete",
    .order = 44,
    .summary = "Delete the rows that pass a filter",
    .description = "Files whose rows all go are dropped unread, and the others stay indexed. The "
                   "rows remain in older versions until vacuum removes their files.",
    .arguments = "TABLE",
    .opens_table = true,
    .groups = CLI_WRITE_FLAGS,
    .flags =
        (const cli_flag[]){
            {"where", CLI_TEXT, "FILTER", "The rows to delete; TRUE for all", .required = true},
            {0},
        },
    .example = "meander delete flights --where \"date < '2001-02-01'\"",
    .run = run,
};
