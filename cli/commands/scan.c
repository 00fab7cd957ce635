/* meander scan */
#include <inttypes.h>
#include <string.h>

#include "query.h"

static const char *output_file(const cli_call *call) {
    const char *output = cli_text(call, "output");
    bool is_stdout = output && (strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0);
    return is_stdout ? NULL : output;
}

static mdr_status check_flags(const cli_call *call, mdr_error *err) {
    static const char *const row_flags[] = {"output", "format", "compression", "guard-formulas",
                                            NULL};
    bool counting = cli_given(call, "count");
    for (const char *const *flag = row_flags; counting && *flag; flag++)
        if (cli_given(call, *flag))
            return cli_fail(err, MDR_INVALID, "--count writes no rows; leave out --%s", *flag);
    const char *format = cli_text(call, "format");
    if (call->json && !output_file(call) && format && strcmp(format, "json") != 0)
        return cli_fail(err, MDR_INVALID,
                        "--json and --format %s cannot share standard output; leave one out, or "
                        "give --output",
                        format);
    return MDR_OK;
}

static mdr_status count_rows(cli_call *call, mdr_scan *scan, mdr_error *err) {
    uint64_t count;
    mdr_status status = mdr_scan_count(scan, &count, err);
    if (status != MDR_OK) return status;
    cli_say(call, "%" PRIu64, count);
    cli_report_version(call, NULL, mdr_scan_version(scan));
    cli_report_count(call, "rows", NULL, count);
    return MDR_OK;
}

/* The rows stream out as the object's first member, and the report then ends the object. */
static mdr_status report_rows(cli_call *call, mdr_scan *scan, mdr_output_options *options,
                              mdr_error *err) {
    static const char opening[] = "{\"data\": ";
    mdr_sink sink = cli_stdout();
    mdr_output_result result = MDR_OUTPUT_RESULT_INIT;
    options->format = "json";
    call->json_is_open = true;
    mdr_status status = sink.write(sink.state, opening, strlen(opening), err);
    if (status == MDR_OK) status = mdr_scan_write(scan, &sink, options, &result, err);
    cli_report_version(call, NULL, mdr_scan_version(scan));
    cli_report_count(call, "rows", NULL, result.rows);
    return status;
}

static mdr_status write_rows(cli_call *call, mdr_scan *scan, mdr_error *err) {
    const char *output = output_file(call);
    mdr_output_options options = MDR_OUTPUT_OPTIONS_INIT;
    options.format = cli_text(call, "format");
    options.compression = cli_text(call, "compression");
    options.guard_formulas = cli_given(call, "guard-formulas");
    options.terminal = !output && cli_stdout_is_terminal();
    if (!output && call->json) return report_rows(call, scan, &options, err);
    if (!output) {
        mdr_sink sink = cli_stdout();
        return mdr_scan_write(scan, &sink, &options, NULL, err);
    }
    mdr_output_result result = MDR_OUTPUT_RESULT_INIT;
    mdr_status status = mdr_scan_save(scan, output, &options, &result, err);
    if (status != MDR_OK) return status;
    if (!cli_given(call, "quiet"))
        cli_say(call, "Wrote %s %s (%s) to %s.", cli_count_text(result.rows),
                result.rows == 1 ? "row" : "rows", cli_size_text(result.bytes), output);
    cli_report_version(call, NULL, mdr_scan_version(scan));
    cli_report_count(call, "rows", NULL, result.rows);
    cli_report_size(call, "bytes", NULL, result.bytes);
    return MDR_OK;
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_scan_options options = cli_query(call);
    options.limit = cli_number(call, "limit", -1);
    mdr_scan *scan = NULL;
    mdr_status status = check_flags(call, err);
    if (status == MDR_OK) status = mdr_table_scan(&scan, call->table, &options, err);
    if (status == MDR_OK)
        status = (cli_given(call, "count") ? count_rows : write_rows)(call, scan, err);
    mdr_scan_close(scan);
    return status;
}

const cli_command scan_command = {
    .name = "scan",
    .order = 70,
    .summary = "Read the rows that pass a filter",
    .description = "Skips the partitions, files, cubes and pages that cannot match. TABLE may also "
                   "be a Delta table that was never converted, or a Parquet file, folder or glob. "
                   "The format follows the extension of --output; otherwise it is table on a "
                   "terminal and csv in a pipe. Row order is unspecified.",
    .arguments = "TABLE",
    .opens_table = true,
    .flags =
        (const cli_flag[]){
            CLI_QUERY_FLAGS,
            {"limit", CLI_NUMBER, "N", "Stop after this many rows"},
            {"count", CLI_SWITCH, NULL, "Print only the number of rows"},
            {"format", CLI_CHOICE, "table|csv|jsonl|json|parquet", "How to write the rows"},
            {"output", CLI_PATH, "FILE", "Write the rows to this file, replacing it"},
            {"compression", CLI_TEXT, "CODEC", "The codec of Parquet output (default: zstd:1)"},
            {"guard-formulas", CLI_SWITCH, NULL,
             "Put ' before CSV text that a spreadsheet would run as a formula"},
            {0},
        },
    .example = "meander scan flights --where \"delay > 120\" --select origin,delay --limit 10\n"
               "meander scan flights --where \"date >= '2001-03-01'\" --output spring.parquet",
    .run = run,
};
