/* The meander program: finds the command, opens its session, runs it and prints its report. */
#include <string.h>

#include "framework.h"

static mdr_status open_session(cli_call *call, mdr_error *err) {
    mdr_session_options options = MDR_SESSION_OPTIONS_INIT;
    options.threads = (uint64_t)cli_number(call, "threads", 0);
    options.memory_bytes = (uint64_t)cli_number(call, "memory", 0);
    options.temp_dir = cli_text(call, "temp-dir");
    options.storage = cli_text(call, "storage");
    options.storage_options = cli_pairs(call, "option");
    options.seed = (uint64_t)cli_number(call, "seed", 0);
    cli_console_attach(&options, cli_given(call, "quiet"));
    return mdr_session_open(&call->session, &options, err);
}

static void report_io(cli_call *call) {
    mdr_io_counts counts = MDR_IO_COUNTS_INIT;
    mdr_session_io(call->session, &counts);
    cli_report_object(call, "io", NULL);
    cli_report_count(call, "lists", NULL, counts.lists);
    cli_report_count(call, "reads", NULL, counts.reads);
    cli_report_count(call, "writes", NULL, counts.writes);
    cli_report_size(call, "bytes_read", NULL, counts.bytes_read);
    cli_report_size(call, "bytes_written", NULL, counts.bytes_written);
    cli_report_end(call);
}

static void print_report(cli_call *call) {
    bool is_write = (call->command->groups & CLI_WRITE_FLAGS) && !cli_given(call, "dry-run");
    if (call->json) {
        report_io(call);
        cli_print_json(call->report, call->json_is_open);
    } else if (!is_write || !cli_given(call, "quiet")) {
        cli_print_for_people(call->report);
    }
}

static mdr_status run_command(cli_texts words, mdr_error *err) {
    cli_report report = {.shape = CLI_OBJECT};
    cli_call call = {.report = &report};
    size_t used;
    mdr_status status = cli_find_command(&call.command, &used, words, err);
    if (status != MDR_OK) return status;
    status = cli_parse_arguments(&call, (cli_texts){words.items + used, words.count - used}, err);
    if (status != MDR_OK) return status;
    call.json = cli_given(&call, "json");

    status = open_session(&call, err);
    if (status == MDR_OK && call.command->opens_table)
        status = mdr_table_open(&call.table, call.session, call.arguments.items[0], err);
    if (status == MDR_OK) status = call.command->run(&call, err);
    mdr_table_close(call.table);
    call.report = &report;
    if (status == MDR_OK || report.first) print_report(&call);
    mdr_session_close(call.session);
    return status;
}

static mdr_status dispatch(cli_texts words, mdr_error *err) {
    if (words.count == 0) {
        cli_print_help(words, err);
        return cli_fail(err, MDR_INVALID, "no command given");
    }
    if (cli_asks_for_help(words)) return cli_print_help(words, err);
    if (words.count == 1 && strcmp(words.items[0], "--version") == 0) {
        cli_print("meander %s\n", mdr_version());
        return MDR_OK;
    }
    return run_command(words, err);
}

int main(int count, char **arguments) {
    cli_console_open();
    mdr_error err = {0};
    cli_texts words = {(const char *const *)arguments + 1, count > 0 ? (size_t)count - 1 : 0};
    int code = cli_console_close(dispatch(words, &err), &err);
    cli_free_all();
    return code;
}
