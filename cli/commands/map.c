/* meander map */
#include <string.h>

#include "query.h"

static void report(cli_call *call, const char *output, const mdr_map_result *result) {
    cli_report_version(call, NULL, result->version);
    cli_report_count(call, "versions", NULL, result->versions);
    cli_report_count(call, "cubes_total", NULL, result->cubes_total);
    cli_report_count(call, "cubes_read", NULL, result->cubes_read);
    cli_report_count(call, "rows_total", NULL, result->rows_total);
    cli_report_count(call, "rows_read", NULL, result->rows_read);
    cli_report_size(call, "bytes", NULL, result->bytes);
    if (cli_given(call, "quiet")) return;
    cli_say(call, "Wrote a map of %s cube%s (%s) to %s.", cli_count_text(result->cubes_total),
            result->cubes_total == 1 ? "" : "s", cli_size_text(result->bytes), output);
    if (cli_given(call, "where") && result->rows_total)
        cli_say(call, "The filter reads %s of them, with %s of the rows.",
                cli_count_text(result->cubes_read),
                cli_share_text((double)result->rows_read / (double)result->rows_total));
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_map_options options = MDR_MAP_OPTIONS_INIT;
    cli_texts axes = cli_list(call, "axes");
    options.axes = axes.items;
    options.axis_count = axes.count;
    options.where = cli_text(call, "where");
    options.version = cli_number(call, "version", -1);
    options.format = cli_text(call, "format");
    options.history = (uint64_t)cli_number(call, "history", 0);
    options.scale = cli_text(call, "scale");
    const char *output = cli_text(call, "output");
    if (strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0) {
        if (call->json) return cli_fail(err, MDR_INVALID, "--json needs a file as the --output");
        mdr_sink sink = cli_stdout();
        return mdr_table_map_write(call->table, &sink, &options, NULL, err);
    }
    mdr_map_result result = MDR_MAP_RESULT_INIT;
    mdr_status status = mdr_table_map(call->table, output, &options, &result, err);
    if (status == MDR_OK) report(call, output, &result);
    return status;
}

const cli_command map_command = {
    .name = "map",
    .order = 92,
    .summary = "Draw the layout as a web page or a picture",
    .description =
        "Draws each cube as a box on two columns, from the log and the footers alone. In "
        "the page you can switch axes, drag a query box and step through versions. "
        "TABLE may be anything that scan takes.",
    .arguments = "TABLE",
    .opens_table = true,
    .flags =
        (const cli_flag[]){
            {"output", CLI_PATH, "FILE", "The .html or .svg file to write, replacing it",
             .required = true},
            {"axes", CLI_LIST, "A,B",
             "The columns across and up (default: the filter's, then the index's)"},
            {"where", CLI_TEXT, "FILTER", "Light up the cubes that this SQL filter reads"},
            CLI_VERSION_FLAG,
            {"history", CLI_NUMBER, "N", "How many versions the page offers (default: 20)",
             .positive = true},
            {"scale", CLI_CHOICE, "value|rank",
             "How to space the axes (default: rank for skewed columns)"},
            {"format", CLI_CHOICE, "html|svg", "What to write (default: by the file's extension)"},
            {0},
        },
    .example = "meander map flights --output flights.html\n"
               "meander map flights --where \"delay > 120 AND distance < 500\" --output late.svg",
    .run = run,
};
