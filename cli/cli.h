/* What a command needs: its declaration, its arguments and its report.
 *
 * A command is one file, commands/NAME.c, that defines `const cli_command NAME_command`. The build
 * gathers these into the table from which parsing, help, the manual and completion all come:
 *
 *     static mdr_status run(cli_call *call, mdr_error *err) {
 *         options.dry_run = cli_given(call, "dry-run");
 *         mdr_status status = mdr_table_trim(call->table, &options, &result, err);
 *         if (status != MDR_OK) return status;
 *         cli_report_write(call, &result.write);
 *         cli_report_size(call, "bytes_freed", "Freed", result.bytes_freed);
 *         return MDR_OK;
 *     }
 *
 *     const cli_command trim_command = {
 *         .name = "trim", .order = 50, .summary = "Drop old files",
 *         .arguments = "TABLE", .opens_table = true, .groups = CLI_WRITE_FLAGS,
 *         .flags = (const cli_flag[]){{"keep", CLI_DURATION, "TIME", "Spare newer files"}, {0}},
 *         .example = "meander trim flights --keep 7d", .run = run,
 *     };
 *
 * Memory that these functions return lasts until the program ends. When there is none, they end it.
 */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <meander/meander.h>

#define CLI_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

typedef enum {
    CLI_SWITCH,   /* No value. */
    CLI_TEXT,     /* Any text. */
    CLI_PATH,     /* Text that shells complete as a file name. */
    CLI_NUMBER,   /* A whole number from 0 to INT64_MAX. */
    CLI_SIZE,     /* Bytes: 4096, 128MiB, 1.5GB. */
    CLI_DURATION, /* Milliseconds: 0, 90s, 50m, 1h30m, 7d. */
    CLI_FRACTION, /* From 0 to 1: 0.25 or 25%. */
    CLI_CHOICE,   /* One of the words in `value_name`, which are joined by "|". */
    CLI_LIST,     /* Split at commas outside quotes and parentheses. Items keep their quotes. */
    CLI_PAIR      /* KEY=VALUE. */
} cli_kind;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that tables read best. */
typedef struct {
    const char *name; /* Without the dashes. NULL ends a list of flags. */
    cli_kind kind;
    const char *value_name; /* For help: "ROWS", "A,B". */
    const char *help;       /* A short phrase without a full stop. */
    bool required;
    bool repeatable; /* Lists and pairs always are. */
    bool positive;   /* Refuses zero. */
} cli_flag;

/* Flags that commands share. */
enum {
    CLI_LAYOUT_FLAGS = 1, /* --cube-size and the rest. Each command declares its own --columns. */
    CLI_WRITE_FLAGS = 2   /* --dry-run */
};

typedef struct {
    const char *const *items;
    size_t count;
} cli_texts;

typedef struct cli_call cli_call;

typedef struct {
    const char *name;        /* One word or two. */
    int order;               /* Its place in the help. */
    const char *summary;     /* A short phrase without a full stop. */
    const char *description; /* Sentences for its own help, or NULL. */
    const char *arguments;   /* "TABLE", "TABLE INPUT...", "[COMMAND...]" or NULL. */
    bool opens_table;        /* The first argument is opened as call->table. */
    unsigned groups;
    const cli_flag *flags; /* Or NULL. */
    const char *example;   /* Whole command lines, separated by newlines. */
    /* What it has reported is printed even when it fails, so report only what is known. */
    mdr_status (*run)(cli_call *call, mdr_error *err);
} cli_command;

struct cli_call {
    const cli_command *command;
    cli_texts arguments;  /* As many as the command declares. */
    mdr_session *session; /* Made from the common flags. */
    mdr_table *table;     /* With opens_table. */
    bool json;
    bool json_is_open; /* The command has printed the start of the object itself. */
    struct cli_value *values;
    struct cli_report *report;
};

/* Flags, already checked. Asking for one that the command lacks is a bug, and aborts. */
bool cli_given(const cli_call *call, const char *flag);
const char *cli_text(const cli_call *call, const char *flag); /* As typed; NULL when absent. */
/* A number, size or duration; for a choice, its position. */
int64_t cli_number(const cli_call *call, const char *flag, int64_t absent);
double cli_fraction(const cli_call *call, const char *flag, double absent);
cli_texts cli_list(const cli_call *call, const char *flag); /* Of a list or a repeatable flag. */
mdr_properties cli_pairs(const cli_call *call, const char *flag);
/* The layout flags, and --columns when the command has it. */
mdr_layout_options cli_layout(const cli_call *call);

/* The report. State each result once: `key` names it in JSON and `label` for people, and where
 * either is NULL it is left out of that form. An array's items need neither. Keys and labels must
 * outlive the call; values are copied. */
void cli_report_count(cli_call *call, const char *key, const char *label, uint64_t count);
void cli_report_size(cli_call *call, const char *key, const char *label, uint64_t bytes);
/* Without separators, as for a version. */
void cli_report_integer(cli_call *call, const char *key, const char *label, int64_t value);
void cli_report_real(cli_call *call, const char *key, const char *label, double value);
/* From 0 to 1; people see a percentage. */
void cli_report_share(cli_call *call, const char *key, const char *label, double share);
/* Milliseconds since 1970; people see the time in UTC. */
void cli_report_time(cli_call *call, const char *key, const char *label, int64_t time_ms);
void cli_report_bool(cli_call *call, const char *key, const char *label, bool value);
/* NULL is reported as null. */
void cli_report_text(cli_call *call, const char *key, const char *label, const char *text);
void cli_report_texts(cli_call *call, const char *key, const char *label, cli_texts texts);
/* `json` is one valid JSON value. */
void cli_report_json(cli_call *call, const char *key, const char *label, const char *json);

/* Each lasts until its cli_report_end(). People see an array of objects as a table, with the
 * labels of their members as headings. The label "" shows an array or object without a title. */
void cli_report_object(cli_call *call, const char *key, const char *label);
void cli_report_array(cli_call *call, const char *key, const char *label);
void cli_report_end(cli_call *call);

/* The keys of every write. People see whether it committed and, if so, the counts. */
void cli_report_write(cli_call *call, const mdr_write_summary *write);
/* A line of the report that only people see. */
void cli_say(cli_call *call, const char *format, ...) CLI_PRINTF(2, 3);

const char *cli_count_text(uint64_t count); /* "3,000,000" */
const char *cli_size_text(uint64_t bytes);  /* "1.5 MiB" */
const char *cli_share_text(double share);   /* "12.5%" */
/* `word` as a shell would need it, for suggesting a command. */
const char *cli_shell_word(const char *word);

/* Standard output, unbuffered, for rows. Pass its failures on: a closed pipe then ends quietly. */
mdr_sink cli_stdout(void);
bool cli_stdout_is_terminal(void);

/* Control characters are escaped in both. */
void cli_warn(const char *format, ...) CLI_PRINTF(1, 2);
void cli_set_error(mdr_error *err, mdr_status code, const char *format, ...) CLI_PRINTF(3, 4);
#define cli_fail(err, code, ...) (cli_set_error((err), (code), __VA_ARGS__), (code))

void *cli_allocate(size_t count, size_t size); /* Zeroed. */
char *cli_format(const char *format, ...) CLI_PRINTF(1, 2);

#endif
