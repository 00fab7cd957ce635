#include "index.h"
#include "input.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_input input = cli_input(call);
    mdr_status status = cli_types(&input.types, call, err);
    if (status != MDR_OK) return status;
    mdr_layout_options layout = cli_layout(call);
    cli_texts include = cli_list(call, "include"), exclude = cli_list(call, "exclude");
    cli_texts patterns = {0};
    mdr_index_create_options options = {.struct_size = sizeof options,
                                        .source = cli_text(call, "source"),
                                        .layout = &layout,
                                        .include = include.items,
                                        .include_count = include.count,
                                        .listed = cli_note_pattern,
                                        .listed_state = &patterns,
                                        .input = &input,
                                        .exclude = exclude.items,
                                        .exclude_count = exclude.count,
                                        .min_age_ms = cli_number(call, "min-age", 0),
                                        .skip_bad_files = cli_given(call, "skip-bad-files"),
                                        .dry_run = cli_given(call, "dry-run")};
    mdr_index_result result = MDR_INDEX_RESULT_INIT;
    status = mdr_index_create(call->session, call->arguments.items[0], &options, &result, err);
    if (status == MDR_OK) cli_report_index(call, &result, patterns);
    return status;
}

const cli_command index_create_command = {
    .name = "index create",
    .order = 145,
    .summary = "Make a clustered copy of some columns of other files",
    .description = "The source is a folder or glob of Parquet, CSV or JSON Lines files, and is "
                   "never written. Hive folders below its root are columns too. The index "
                   "remembers how to choose and read the files.",
    .arguments = "INDEX",
    .groups = CLI_LAYOUT_FLAGS | CLI_WRITE_FLAGS,
    .flags =
        (const cli_flag[]){
            {"source", CLI_PATH, "FOLDER_OR_GLOB", "The files to index", .required = true},
            {"columns", CLI_LIST, "A,B", "The columns that queries filter on", .required = true},
            {"include", CLI_LIST, "C,D", "More columns to copy"},
            {"exclude", CLI_TEXT, "GLOB", "Leave out these files or folders", .repeatable = true},
            {"min-age", CLI_DURATION, "TIME", "Leave younger files for a later refresh"},
            {"skip-bad-files", CLI_SWITCH, NULL, "Warn of unreadable files, instead of failing"},
            CLI_TYPES_FLAG,
            CLI_INPUT_FLAGS,
            {0},
        },
    .example =
        "meander index create by_user --source 'data/*/*/*/*' --columns user --include amount",
    .run = run,
};
