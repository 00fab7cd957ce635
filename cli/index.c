#include "index.h"

#include "framework.h"

void cli_note_pattern(void *patterns, const char *pattern) {
    cli_texts_add(patterns, cli_format("%s", pattern));
}

void cli_report_index(cli_call *call, const mdr_index_result *result, cli_texts patterns) {
    cli_report_write(call, &result->write);
    cli_report_texts(call, "patterns", "Listed", patterns);
    cli_report_count(call, "sources_added", "Source files added", result->sources_added);
    cli_report_count(call, "sources_removed", "Source files removed", result->sources_removed);
    cli_report_count(call, "sources_skipped",
                     result->sources_skipped ? "Source files skipped" : NULL,
                     result->sources_skipped);
    cli_report_count(call, "sources_total", "Source files in all", result->sources_total);
}
