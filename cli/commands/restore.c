/* meander restore */
#include "cli.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_restore_options options = MDR_RESTORE_OPTIONS_INIT;
    mdr_restore_result result = MDR_RESTORE_RESULT_INIT;
    options.dry_run = cli_given(call, "dry-run");
    options.version = cli_number(call, "version", -1);
    mdr_status status = mdr_table_restore(call->table, &options, &result, err);
    if (status != MDR_OK) return status;
    cli_report_write(call, &result.write);
    cli_report_count(call, "files_to_add", options.dry_run ? "Files to add" : NULL,
                     result.files_to_add);
    cli_report_count(call, "files_to_remove", options.dry_run ? "Files to remove" : NULL,
                     result.files_to_remove);
    cli_report_bool(call, "metadata_differs", NULL, result.metadata_differs);
    if (result.metadata_differs)
        cli_say(call, "The schema and settings %s back too.",
                options.dry_run ? "would go" : "went");
    return MDR_OK;
}

const cli_command restore_command = {
    .name = "restore",
    .order = 140,
    .summary = "Bring back an earlier version",
    .description = "Commits a new version with the rows, schema and settings of an earlier one. "
                   "It writes no data, and can itself be undone.",
    .arguments = "TABLE",
    .opens_table = true,
    .groups = CLI_WRITE_FLAGS,
    .flags = (const cli_flag[]){{"version", CLI_NUMBER, "N",
                                 "The version to bring back; see history", .required = true},
                                {0}},
    .example = "meander restore flights --version 3",
    .run = run,
};
