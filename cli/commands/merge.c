#include "input.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    cli_texts on = cli_list(call, "on"), combine = cli_list(call, "combine");
    cli_new_columns columns = {0};
    mdr_merge_options options = {
        .struct_size = sizeof options,
        .on = on.items,
        .on_count = on.count,
        .combine = combine.items,
        .combine_count = combine.count,
        .duplicates = cli_text(call, "duplicates"),
        .sequence_by = cli_text(call, "sequence-by"),
        .delete_when = cli_text(call, "delete-when"),
        .no_insert = cli_given(call, "no-insert"),
        .dry_run = cli_given(call, "dry-run"),
        .keep_small_files = cli_given(call, "keep-small-files"),
        .new_columns = cli_text(call, "new-columns"),
        .new_column = cli_note_column,
        .new_column_state = &columns,
    };
    mdr_input input = cli_input(call);
    mdr_merge_result result = MDR_MERGE_RESULT_INIT;
    mdr_status status = cli_types(&input.types, call, err);
    if (status == MDR_OK) status = cli_txn(&options.txn_app, &options.txn_number, call, err);
    if (status == MDR_OK) status = mdr_table_merge(call->table, &input, &options, &result, err);
    if (status != MDR_OK) return status;

    if (result.already_applied) cli_say(call, "%s is in the table already.", cli_text(call, "txn"));
    cli_report_change(call, &result, true);
    cli_report_bool(call, "already_applied", NULL, result.already_applied);
    cli_report_count(call, "rows_read", NULL, result.rows_read);
    cli_report_count(call, "columns_added", NULL, result.columns_added);
    cli_report_columns(call, &columns);
    return MDR_OK;
}

const cli_command merge_command = {
    .name = "merge",
    .order = 42,
    .summary = "Update the rows that match, and insert the others",
    .description =
        "Every stored row that agrees with an input row in the --on columns is updated, and null "
        "matches null. FN is replace (the default), keep, coalesce, sum, min or max. A column that "
        "the input lacks keeps its stored values. An INPUT is as for append. All changes land in "
        "one commit, and rewrite only the files that they touch.",
    .arguments = "TABLE INPUT...",
    .opens_table = true,
    .groups = CLI_WRITE_FLAGS,
    .flags =
        (const cli_flag[]){
            {"on", CLI_LIST, "K,L", "The columns to match rows by", .required = true},
            {"combine", CLI_LIST, "FN,COLUMN=FN", "How a stored value and a new one combine"},
            {"duplicates", CLI_CHOICE, "error|fold",
             "Refuse input rows with one key, or apply them in turn"},
            {"sequence-by", CLI_TEXT, "COLUMN", "Apply rows in this order, and ignore late ones"},
            {"delete-when", CLI_TEXT, "FILTER", "Input rows that pass this delete their match"},
            {"no-insert", CLI_SWITCH, NULL, "Ignore the input rows that match nothing"},
            {"keep-small-files", CLI_SWITCH, NULL, "Do not fold small files into their neighbours"},
            CLI_NEW_ROWS_FLAGS,
            CLI_TYPES_FLAG,
            CLI_INPUT_FLAGS,
            {0},
        },
    .example =
        "meander merge stock counts.csv --on shop,item --combine sold=sum\n"
        "meander merge users feed.jsonl --on id --sequence-by lsn --delete-when \"op = 'd'\"",
    .run = run,
};
