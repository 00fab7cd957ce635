#include "input.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_layout_options layout = cli_layout(call);
    cli_texts partition_by = cli_list(call, "partition-by");
    cli_new_columns columns = {0};
    mdr_append_options options = {
        .struct_size = sizeof options,
        .dry_run = cli_given(call, "dry-run"),
        .stage = cli_given(call, "stage"),
        .layout = &layout,
        .partition_by = partition_by.items,
        .partition_by_count = partition_by.count,
        .new_columns = cli_text(call, "new-columns"),
        .new_column = cli_note_column,
        .new_column_state = &columns,
    };
    mdr_input input = cli_input(call);
    mdr_append_result result = MDR_APPEND_RESULT_INIT;
    const char *table = call->arguments.items[0];
    mdr_status status = cli_types(&input.types, call, err);
    if (status == MDR_OK) status = cli_txn(&options.txn_app, &options.txn_number, call, err);
    if (status == MDR_OK) status = mdr_append(call->session, table, &input, &options, &result, err);
    if (status != MDR_OK) return status;

    if (result.created)
        cli_say(call, "%s %s.", options.dry_run ? "Would create" : "Created", table);
    if (result.already_applied) cli_say(call, "%s is in the table already.", cli_text(call, "txn"));
    cli_report_write(call, &result.write);
    cli_report_bool(call, "created", NULL, result.created);
    cli_report_bool(call, "already_applied", NULL, result.already_applied);
    cli_report_count(call, "rows_read", options.dry_run ? "Rows read" : NULL, result.rows_read);
    cli_report_count(call, "columns_added", NULL, result.columns_added);
    cli_report_columns(call, &columns);
    return MDR_OK;
}

const cli_command append_command = {
    .name = "append",
    .order = 40,
    .summary = "Add rows, indexing them as they are written",
    .description =
        "An INPUT is a Parquet, CSV or JSON Lines file, a folder, a glob, a Delta table, "
        "or - for standard input. Text may be compressed with gzip or zstd. Its encoding, "
        "delimiter and types are worked out, and a value with two readings is an error "
        "that names the flag to settle it. With --columns or --stage, a missing table "
        "is created. All rows land in one commit.",
    .arguments = "TABLE INPUT...",
    .groups = CLI_LAYOUT_FLAGS | CLI_WRITE_FLAGS,
    .flags =
        (const cli_flag[]){
            {"stage", CLI_SWITCH, NULL, "Leave the rows in staging, for a later optimize"},
            {"columns", CLI_LIST, "A,B", "The index columns of a new table"},
            {"partition-by", CLI_LIST, "P,Q", "The partition columns of a new table"},
            CLI_NEW_ROWS_FLAGS,
            CLI_TYPES_FLAG,
            CLI_INPUT_FLAGS,
            {0},
        },
    .example = "meander append places zipcodes.csv --columns latitude,longitude\n"
               "meander append events 'logs/*.jsonl.gz' --new-columns add --txn loader:42",
    .run = run,
};
