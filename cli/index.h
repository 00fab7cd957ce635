/* What the commands that write an index report. */
#ifndef CLI_INDEX_H
#define CLI_INDEX_H

#include "cli.h"

/* An mdr_pattern_visitor, whose state is a cli_texts that starts zeroed. */
void cli_note_pattern(void *patterns, const char *pattern);
void cli_report_index(cli_call *call, const mdr_index_result *result, cli_texts patterns);

#endif
