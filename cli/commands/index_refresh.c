#include "index.h"
#include "input.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_input input = cli_input(call);
    cli_texts given = cli_list(call, "pattern"), exclude = cli_list(call, "exclude");
    cli_texts patterns = {0};
    mdr_index_refresh_options options = {.struct_size = sizeof options,
                                         .patterns = given.items,
                                         .pattern_count = given.count,
                                         .mode = cli_text(call, "mode"),
                                         .listed = cli_note_pattern,
                                         .listed_state = &patterns,
                                         .input = &input,
                                         .exclude = exclude.items,
                                         .exclude_count = exclude.count,
                                         .skip_bad_files = cli_given(call, "skip-bad-files"),
                                         .dry_run = cli_given(call, "dry-run")};
    mdr_index_result result = MDR_INDEX_RESULT_INIT;
    mdr_status status = mdr_index_refresh(call->table, &options, &result, err);
    if (status == MDR_OK) cli_report_index(call, &result, patterns);
    return status;
}

const cli_command index_refresh_command = {
    .name = "index refresh",
    .order = 146,
    .summary = "Bring an index up to date with its source",
    .description = "An incremental refresh indexes new and changed files, and removes the rows of "
                   "changed and deleted ones. A quick one only records the changes, which scans "
                   "then apply. A full one reads every file again. With --pattern, nothing else "
                   "is listed or counts as deleted. The index remembers the flags that choose and "
                   "read the files.",
    .arguments = "INDEX",
    .opens_table = true,
    .groups = CLI_WRITE_FLAGS,
    .flags =
        (const cli_flag[]){
            {"pattern", CLI_TEXT, "GLOB", "List only this part of the source", .repeatable = true},
            {"mode", CLI_CHOICE, "incremental|quick|full", "How much to do (default: incremental)"},
            {"exclude", CLI_TEXT, "GLOB", "Leave out these too", .repeatable = true},
            {"skip-bad-files", CLI_SWITCH, NULL, "Warn of unreadable files, instead of failing"},
            CLI_INPUT_FLAGS,
            {0},
        },
    .example = "meander index refresh by_user --pattern 'data/*/m=11'",
    .run = run,
};
