#include <inttypes.h>

#include "cli.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_rekey_options options = MDR_REKEY_OPTIONS_INIT;
    options.dry_run = cli_given(call, "dry-run");
    mdr_rekey_result result = MDR_REKEY_RESULT_INIT;
    mdr_status status = mdr_table_rekey(call->table, &options, &result, err);
    if (status != MDR_OK) return status;
    cli_report_write(call, &result.write);
    cli_report_count(call, "files_rekeyed", options.dry_run ? "Files to rekey" : "Files rekeyed",
                     result.files_rekeyed);
    if (result.write.committed)
        cli_say(call,
                "No data was rewritten. Versions before %" PRId64 " still need the old key, and "
                "whoever has it can read their files.",
                result.write.version);
    return MDR_OK;
}

const cli_command rekey_command = {
    .name = "rekey",
    .order = 150,
    .summary = "Move an encrypted table to a new master key",
    .description = "Give the present key as --option key-file=PATH and the new one as --option "
                   "new-key-file=PATH. No data is rewritten, and earlier versions keep their key.",
    .arguments = "TABLE",
    .opens_table = true,
    .groups = CLI_WRITE_FLAGS,
    .example = "meander rekey secrets --option key-file=old.key --option new-key-file=new.key",
    .run = run,
};
