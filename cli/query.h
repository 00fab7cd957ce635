/* What the commands that only read have in common. */
#ifndef CLI_QUERY_H
#define CLI_QUERY_H

#include "cli.h"

/* clang-format off */
#define CLI_VERSION_FLAG {"version", CLI_NUMBER, "N", "Read the table as it was at this version"}
#define CLI_FILE_FILTER_FLAG {"where", CLI_TEXT, "FILTER", "Only the files that can match this SQL filter"}
#define CLI_QUERY_FLAGS                                                                            \
    {"where", CLI_TEXT, "FILTER", "Only the rows that pass this SQL filter"},                      \
    {"select", CLI_LIST, "A,B", "Only these columns or struct fields, in this order"},             \
    {"sample", CLI_FRACTION, "F", "Only a random sample, in which each row has this chance"},      \
    {"fresh", CLI_SWITCH, NULL, "For an index: also account for what has changed in its source"},  \
    {"pattern", CLI_TEXT, "GLOB", "With --fresh: list only this part", .repeatable = true},        \
    CLI_VERSION_FLAG
/* clang-format on */

static inline mdr_scan_options cli_query(const cli_call *call) {
    mdr_scan_options options = MDR_SCAN_OPTIONS_INIT;
    cli_texts select = cli_list(call, "select");
    options.where = cli_text(call, "where");
    options.select = select.items;
    options.select_count = select.count;
    options.version = cli_number(call, "version", -1);
    options.sample = cli_fraction(call, "sample", 1);
    cli_texts patterns = cli_list(call, "pattern");
    options.fresh = cli_given(call, "fresh");
    options.patterns = patterns.items;
    options.pattern_count = patterns.count;
    return options;
}

/* Parquet files without a log have no version. */
static inline void cli_report_version(cli_call *call, const char *label, int64_t version) {
    if (version < 0)
        cli_report_text(call, "version", NULL, NULL);
    else
        cli_report_integer(call, "version", label, version);
}

/* A sentence, and the `meander` command that follows from it, if it has arguments. */
static inline void cli_report_advice(cli_call *call, const char *advice, cli_texts arguments) {
    const char *command = arguments.count ? "meander" : NULL;
    for (size_t i = 0; i < arguments.count; i++)
        command = cli_format("%s %s", command, cli_shell_word(arguments.items[i]));
    cli_report_text(call, "advice", NULL, advice);
    cli_report_text(call, "next_command", NULL, command);
    cli_say(call, "%s", "");
    cli_say(call, "%s", advice);
    if (command) cli_say(call, "Next: %s", command);
}

/* An array of objects that opens with its first item, so that an early error is printed alone. */
typedef struct {
    cli_call *call;
    const char *key;
    bool started;
} cli_listing;

/* Starts an object, which lasts until its cli_report_end(). */
static inline cli_call *cli_listing_item(cli_listing *listing) {
    if (!listing->started) cli_report_array(listing->call, listing->key, "");
    listing->started = true;
    cli_report_object(listing->call, NULL, NULL);
    return listing->call;
}

static inline void cli_listing_end(cli_listing *listing) {
    if (!listing->started) cli_report_array(listing->call, listing->key, "");
    cli_report_end(listing->call);
    if (!listing->started) cli_say(listing->call, "No %s.", listing->key);
}

#endif
