/* meander advise */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "query.h"

/* The line's filter, or NULL for a blank line or a comment. */
static const char *filter_of(const char *line, size_t size) {
    size_t start = strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    start += strspn(line + start, " \t");
    while (size > start && strchr(" \t\r\n;", line[size - 1])) size--;
    if (size == start || line[start] == '#' || strncmp(line + start, "--", 2) == 0) return NULL;
    return cli_format("%.*s", (int)(size - start), line + start);
}

static cli_texts read_filters(FILE *file) {
    const char **items = NULL;
    char *line = NULL;
    size_t count = 0, capacity = 0, line_capacity = 0;
    for (ssize_t size; (size = getline(&line, &line_capacity, file)) >= 0;) {
        const char *filter = filter_of(line, (size_t)size);
        if (!filter) continue;
        if (count == capacity) {
            const char **larger = cli_allocate(capacity = 2 * capacity + 64, sizeof *items);
            if (count) memcpy(larger, items, count * sizeof *items);
            items = larger;
        }
        items[count++] = filter;
    }
    free(line);
    return (cli_texts){items, count};
}

static mdr_status read_queries(mdr_advise_options *options, const char *path, mdr_error *err) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "r");
    cli_texts filters = file ? read_filters(file) : (cli_texts){0};
    int cause = errno;
    bool failed = !file || ferror(file);
    if (file && file != stdin) (void)fclose(file);
    if (failed)
        return cli_fail(err, cause == ENOENT || cause == EISDIR ? MDR_INVALID : MDR_IO,
                        "cannot read the queries in %s: %s", path, strerror(cause));
    if (filters.count == 0)
        return cli_fail(err, MDR_INVALID, "%s holds no filters; write one on each line", path);
    options->queries = filters.items;
    options->query_count = filters.count;
    return MDR_OK;
}

static void report_choices(cli_call *call, const mdr_advice *advice) {
    cli_report_array(call, "choices", "");
    for (size_t i = 0; i < advice->choice_count; i++) {
        const mdr_advice_choice *choice = advice->choices[i];
        cli_report_object(call, NULL, NULL);
        cli_report_texts(call, "columns", "Index columns",
                         (cli_texts){choice->columns, choice->column_count});
        cli_report_share(call, "share_read", "Rows read", choice->share_read);
        cli_report_share(call, "share_read_by_cube", "In whole cubes", choice->share_read_by_cube);
        cli_report_bool(call, "is_current", NULL, choice->is_current);
        cli_report_text(call, NULL, "", choice->is_current ? "(current)" : "");
        cli_report_end(call);
    }
    cli_report_end(call);
}

static void report(cli_call *call, const mdr_advice *advice) {
    cli_report_version(call, NULL, advice->version);
    cli_report_count(call, "rows_total", NULL, advice->rows_total);
    cli_report_count(call, "rows_sampled", NULL, advice->rows_sampled);
    cli_report_text(call, NULL, "Sample",
                    cli_format("%s of %s rows", cli_count_text(advice->rows_sampled),
                               cli_count_text(advice->rows_total)));
    cli_report_count(call, "queries", NULL, advice->queries);
    cli_report_text(call, NULL, "Queries",
                    cli_format("%s%s", cli_count_text(advice->queries),
                               cli_given(call, "queries")
                                   ? ""
                                   : " narrow filters, as many on each column (see --queries)"));
    cli_report_count(call, "layouts_tried", "Layouts tried", advice->layouts_tried);
    cli_report_count(call, "cube_size", "Cube size", advice->cube_size);
    cli_report_share(call, "share_read_by_cube_now", "Read today, in whole cubes",
                     advice->share_read_by_cube_now);
    cli_say(call, "%s", "");
    report_choices(call, advice);
    cli_report_advice(call, advice->advice,
                      (cli_texts){advice->next_arguments, advice->next_argument_count});
}

static mdr_status run(cli_call *call, mdr_error *err) {
    mdr_advise_options options = MDR_ADVISE_OPTIONS_INIT;
    cli_texts columns = cli_list(call, "columns");
    options.columns = columns.items;
    options.column_count = columns.count;
    options.cube_size = (uint64_t)cli_number(call, "cube-size", 0);
    options.curve = cli_text(call, "curve");
    options.limit = (uint64_t)cli_number(call, "limit", 0);
    const char *path = cli_text(call, "queries");
    mdr_advice *advice = NULL;
    mdr_status status = path ? read_queries(&options, path, err) : MDR_OK;
    if (status == MDR_OK) status = mdr_table_advise(&advice, call->table, &options, err);
    if (status == MDR_OK) report(call, advice);
    mdr_advice_free(advice);
    return status;
}

const cli_command advise_command = {
    .name = "advise",
    .order = 94,
    .summary = "Find the best index columns",
    .description = "Lays out a sample of the table on many sets of columns, and predicts the share "
                   "of rows that your filters would read from each. It changes nothing, and works "
                   "before convert.",
    .arguments = "TABLE",
    .opens_table = true,
    .flags =
        (const cli_flag[]){
            {"queries", CLI_PATH, "FILE", "SQL filters, one on each line; - reads standard input"},
            {"columns", CLI_LIST, "A,B", "The candidates (default: those that the queries read)"},
            {"cube-size", CLI_NUMBER, "ROWS", "Rows in a cube (default: the table's, or 65536)",
             .positive = true},
            {"curve", CLI_CHOICE, "hilbert|zorder", "The curve (default: the table's, or hilbert)"},
            {"limit", CLI_NUMBER, "N", "How many choices to show (default: 5)", .positive = true},
            {0},
        },
    .example = "meander advise flights",
    .run = run,
};
