/* Gathering a command's results into a tree, in the form that will be printed. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "framework.h"

static cli_report *add(cli_call *call, const char *key, const char *label, cli_shape shape) {
    cli_report *parent = call->report, *node = cli_allocate(1, sizeof *node);
    *node = (cli_report){.shape = shape, .name = call->json ? key : label, .parent = parent};
    node->hidden = !node->name && parent->shape != CLI_ARRAY;
    if (node->hidden) return node;
    *(parent->last ? &parent->last->next : &parent->first) = node;
    parent->last = node;
    return node;
}

void cli_report_count(cli_call *call, const char *key, const char *label, uint64_t count) {
    add(call, key, label, CLI_NUMERIC)->text =
        call->json ? cli_format("%" PRIu64, count) : cli_count_text(count);
}

void cli_report_size(cli_call *call, const char *key, const char *label, uint64_t bytes) {
    add(call, key, label, CLI_NUMERIC)->text =
        call->json ? cli_format("%" PRIu64, bytes) : cli_size_text(bytes);
}

void cli_report_integer(cli_call *call, const char *key, const char *label, int64_t value) {
    add(call, key, label, CLI_NUMERIC)->text = cli_format("%" PRId64, value);
}

static const char *json_real(double value) {
    const char *text = cli_format("%.15g", value);
    return strtod(text, NULL) == value ? text : cli_format("%.17g", value);
}

void cli_report_real(cli_call *call, const char *key, const char *label, double value) {
    if (!isfinite(value))
        cli_report_text(call, key, label, NULL);
    else
        add(call, key, label, CLI_NUMERIC)->text =
            call->json ? json_real(value) : cli_format("%.6g", value);
}

void cli_report_share(cli_call *call, const char *key, const char *label, double share) {
    if (call->json || !isfinite(share))
        cli_report_real(call, key, label, share);
    else
        add(call, key, label, CLI_NUMERIC)->text = cli_share_text(share);
}

void cli_report_time(cli_call *call, const char *key, const char *label, int64_t time_ms) {
    time_t seconds = (time_t)(time_ms / 1000);
    struct tm parts;
    char text[48];
    if (!call->json && gmtime_r(&seconds, &parts) &&
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S UTC", &parts))
        cli_report_text(call, key, label, text);
    else
        cli_report_integer(call, key, label, time_ms);
}

void cli_report_bool(cli_call *call, const char *key, const char *label, bool value) {
    add(call, key, label, CLI_WORDS)->text =
        call->json ? (value ? "true" : "false") : (value ? "yes" : "no");
}

void cli_report_text(cli_call *call, const char *key, const char *label, const char *text) {
    cli_report *node = add(call, key, label, CLI_WORDS);
    if (text)
        node->text = call->json ? cli_json_string(text) : cli_printable(text);
    else
        node->text = call->json ? "null" : "-";
}

void cli_report_texts(cli_call *call, const char *key, const char *label, cli_texts texts) {
    cli_report_array(call, key, label);
    for (size_t i = 0; i < texts.count; i++) cli_report_text(call, NULL, NULL, texts.items[i]);
    cli_report_end(call);
}

void cli_report_json(cli_call *call, const char *key, const char *label, const char *json) {
    if (call->json && json)
        add(call, key, label, CLI_WORDS)->text = cli_format("%s", json);
    else
        cli_report_text(call, key, label, json);
}

void cli_report_object(cli_call *call, const char *key, const char *label) {
    call->report = add(call, key, label, CLI_OBJECT);
}

void cli_report_array(cli_call *call, const char *key, const char *label) {
    call->report = add(call, key, label, CLI_ARRAY);
}

void cli_report_end(cli_call *call) {
    call->report = call->report->parent;
}

void cli_say(cli_call *call, const char *format, ...) {
    if (call->json) return;
    va_list arguments;
    va_start(arguments, format);
    add(call, NULL, "", CLI_LINE)->text = cli_printable(cli_format_list(format, arguments));
    va_end(arguments);
}

void cli_report_write(cli_call *call, const mdr_write_summary *write) {
    if (write->committed)
        cli_say(call, "Committed version %" PRId64 ".", write->version);
    else if (cli_given(call, "dry-run"))
        cli_say(call, "Dry run: nothing was changed.");
    else
        cli_say(call, "Nothing to do.");
    cli_report_bool(call, "committed", NULL, write->committed);
    if (write->version < 0)
        cli_report_text(call, "version", NULL, NULL);
    else
        cli_report_integer(call, "version", NULL, write->version);
    cli_report_count(call, "files_added", write->files_added ? "Files added" : NULL,
                     write->files_added);
    cli_report_count(call, "files_removed", write->files_removed ? "Files removed" : NULL,
                     write->files_removed);
    cli_report_count(call, "rows_written", write->rows_written ? "Rows written" : NULL,
                     write->rows_written);
}
