#include <inttypes.h>

#include "cli.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_layout_options layout = cli_layout(call);
    mdr_alter_options options = MDR_ALTER_OPTIONS_INIT;
    options.layout = &layout;
    options.dry_run = cli_given(call, "dry-run");
    mdr_alter_result result = MDR_ALTER_RESULT_INIT;
    mdr_status status = mdr_table_alter(call->table, &options, &result, err);
    if (status != MDR_OK) return status;
    cli_report_write(call, &result.write);
    cli_report_integer(call, "revision", "Revision", result.revision);
    cli_report_integer(call, "previous_revision", NULL, result.previous_revision);
    if (result.write.committed)
        cli_say(call,
                "No data was moved. To bring indexed files to the new layout, run: meander "
                "optimize %s --revision %" PRId64,
                cli_shell_word(call->arguments.items[0]), result.previous_revision);
    return MDR_OK;
}

const cli_command alter_command = {
    .name = "alter",
    .order = 15,
    .summary = "Change a table's index columns or layout",
    .description = "Opens a new revision and moves no data. What you leave out stays as it is.",
    .arguments = "TABLE",
    .opens_table = true,
    .groups = CLI_LAYOUT_FLAGS | CLI_WRITE_FLAGS,
    .flags =
        (const cli_flag[]){{"columns", CLI_LIST, "A,B", "The columns to index, up to eight"}, {0}},
    .example = "meander alter flights --columns origin,date",
    .run = run,
};
