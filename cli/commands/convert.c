#include <string.h>

#include "cli.h"

static mdr_status read_partition_types(mdr_properties *types, const cli_call *call,
                                       mdr_error *err) {
    cli_texts given = cli_list(call, "partition-types");
    mdr_property *items = cli_allocate(given.count + 1, sizeof *items);
    *types = (mdr_properties){items, given.count};
    for (size_t i = 0; i < given.count; i++) {
        const char *item = given.items[i], *equals = strrchr(item, '=');
        if (!equals || equals == item)
            return cli_fail(err, MDR_INVALID,
                            "--partition-types takes COLUMN=TYPE, as in zip=string, not \"%s\"",
                            item);
        items[i] = (mdr_property){cli_format("%.*s", (int)(equals - item), item), equals + 1};
    }
    return MDR_OK;
}

typedef struct {
    cli_call *call;
    bool started;
} adopted_list;

static void report_adopted(void *state, const char *path) {
    adopted_list *list = state;
    if (!list->started)
        cli_report_array(list->call, "adopted",
                         cli_given(list->call, "dry-run") ? "Would adopt" : NULL);
    list->started = true;
    cli_report_text(list->call, NULL, NULL, path);
}

static void report_result(cli_call *call, const mdr_convert_result *result) {
    const char *table = cli_shell_word(call->arguments.items[0]);
    bool shows_files = result->files_staged > 0;
    cli_report_write(call, &result->write);
    cli_report_count(call, "files_staged",
                     shows_files && !result->write.committed ? "Files to stage" : NULL,
                     result->files_staged);
    cli_report_size(call, "bytes_staged", shows_files ? "Size" : NULL, result->bytes_staged);
    cli_report_integer(call, "revision", NULL, result->revision);
    cli_report_bool(call, "created", NULL, result->created);
    cli_report_bool(call, "from_qbeast", NULL, result->from_qbeast);
    if (result->from_qbeast) cli_say(call, "The index columns are those that Qbeast used.");
    if (!result->write.committed) return;
    if (result->created)
        cli_say(call,
                "From now on read %s as a Delta table: once it is optimized, a plain listing of "
                "its files shows rows twice.",
                table);
    cli_say(call, "No data was moved. To index it, run: meander optimize %s", table);
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_layout_options layout = cli_layout(call);
    adopted_list adopted = {call};
    mdr_convert_options options = MDR_CONVERT_OPTIONS_INIT;
    options.layout = &layout;
    options.dry_run = cli_given(call, "dry-run");
    options.adopt = cli_given(call, "adopt");
    options.adopted = report_adopted;
    options.callback_state = &adopted;
    mdr_convert_result result = MDR_CONVERT_RESULT_INIT;
    mdr_status status = read_partition_types(&options.partition_types, call, err);
    if (status == MDR_OK)
        status = mdr_convert(call->session, call->arguments.items[0], &options, &result, err);
    if (status != MDR_OK) return status;
    if (!adopted.started) cli_report_array(call, "adopted", NULL);
    cli_report_end(call);
    report_result(call, &result);
    return MDR_OK;
}

const cli_command convert_command = {
    .name = "convert",
    .order = 10,
    .summary = "Mark a Parquet folder or Delta table for indexing",
    .description = "Writes only metadata: every file starts in staging, for optimize to index. A "
                   "Parquet folder becomes a Delta table. A Qbeast table needs no --columns.",
    .arguments = "TABLE",
    .groups = CLI_LAYOUT_FLAGS | CLI_WRITE_FLAGS,
    .flags =
        (const cli_flag[]){
            {"columns", CLI_LIST, "A,B", "The columns to index, up to eight"},
            {"partition-types", CLI_LIST, "P=TYPE,Q=TYPE",
             "Types for a folder's partition columns, which are otherwise inferred"},
            {"adopt", CLI_SWITCH, NULL, "Stage files that were dropped into the table's folder"},
            {0}},
    .example = "meander convert flights --columns date,delay,distance\n"
               "meander convert flights --adopt",
    .run = run,
};
