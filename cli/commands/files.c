/* meander files */
#include <inttypes.h>

#include "query.h"

static void report_key(cli_call *call, const char *name, const mdr_file_info *file, uint64_t key) {
    cli_report_text(call, name, NULL, file->run ? cli_format("%016" PRIx64, key) : NULL);
}

static mdr_status visit(void *state, const mdr_file_info *file, mdr_error *err) {
    (void)err;
    cli_call *call = cli_listing_item(state);
    cli_report_text(call, "path", "Path", file->path);
    cli_report_count(call, "rows", "Rows", file->rows);
    cli_report_count(call, "rows_deleted", file->rows_deleted ? "Deleted" : NULL,
                     file->rows_deleted);
    cli_report_size(call, "bytes", "Size", file->bytes);
    cli_report_integer(call, "revision", "Revision", file->revision);
    cli_report_text(call, "run", NULL, file->run);
    cli_report_text(call, NULL, "Run", file->run ? file->run : "staging");
    if (file->tier < 0)
        cli_report_text(call, "tier", NULL, NULL);
    else
        cli_report_integer(call, "tier", "Tier", file->tier);
    if (call->json) {
        report_key(call, "key_min", file, file->key_min);
        report_key(call, "key_max", file, file->key_max);
        cli_report_time(call, "modified_ms", NULL, file->modified_ms);
        cli_report_object(call, "partition", NULL);
        for (size_t i = 0; i < file->partition.count; i++)
            cli_report_text(call, cli_format("%s", file->partition.items[i].key), NULL,
                            file->partition.items[i].value);
        cli_report_end(call);
        cli_report_text(call, "location", NULL, file->location);
    }
    cli_report_end(call);
    return MDR_OK;
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_files_options options = MDR_FILES_OPTIONS_INIT;
    options.where = cli_text(call, "where");
    options.version = cli_number(call, "version", -1);
    cli_listing files = {call, "files"};
    int64_t version;
    mdr_status status = mdr_table_files(call->table, &options, visit, &files, &version, err);
    if (status != MDR_OK) return status;
    cli_listing_end(&files);
    cli_report_version(call, NULL, version);
    return MDR_OK;
}

const cli_command files_command = {
    .name = "files",
    .order = 100,
    .summary = "List the live data files",
    .description = "Oldest first. A file of revision 0 is in staging.",
    .arguments = "TABLE",
    .opens_table = true,
    .flags = (const cli_flag[]){CLI_FILE_FILTER_FLAG, CLI_VERSION_FLAG, {0}},
    .example = "meander files flights --where \"delay > 600\"",
    .run = run,
};
