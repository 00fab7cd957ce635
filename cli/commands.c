/* The command table, and the flags that commands share. */
#include <stdlib.h>
#include <string.h>

#include "framework.h"

const cli_flag cli_common_flags[] = {
    {"json", CLI_SWITCH, NULL, "Print the report as one JSON object"},
    {"quiet", CLI_SWITCH, NULL, "Leave out progress, warnings and the summary of a write"},
    {"threads", CLI_NUMBER, "N", "Threads to use (default: one for each processor)",
     .positive = true},
    {"memory", CLI_SIZE, "BYTES", "Memory budget (default: 1GiB)", .positive = true},
    {"temp-dir", CLI_PATH, "DIR", "Folder for spill files (default: $TMPDIR or /tmp)"},
    {"storage", CLI_TEXT, "NAME", "Storage provider (default: chosen by the location)"},
    {"option", CLI_PAIR, "KEY=VALUE", "A setting for the storage provider"},
    {"seed", CLI_NUMBER, "N", "Seed for random choices, such as samples"},
    {"help", CLI_SWITCH, NULL, "Show the help of the command"},
    {0},
};

static const cli_flag layout_flags[] = {
    {"cube-size", CLI_NUMBER, "ROWS", "Rows in a cube (default: 65536)", .positive = true},
    {"file-size", CLI_SIZE, "BYTES", "Size of a data file (default: 128MiB)", .positive = true},
    {"curve", CLI_CHOICE, "hilbert|zorder", "The curve that orders rows (default: hilbert)"},
    {"compression", CLI_TEXT, "CODEC", "zstd[:LEVEL], snappy, lz4, gzip or none (default: zstd:1)"},
    {"sampling", CLI_SWITCH, NULL, "Lay rows out so that scan --sample reads few of them"},
    {"no-sampling", CLI_SWITCH, NULL, "Turn that off; it overrides --sampling"},
    {0},
};

static const cli_flag write_flags[] = {
    {"dry-run", CLI_SWITCH, NULL, "Report what would be done, and change nothing"},
    {0},
};

static size_t count_flags(const cli_flag *flags) {
    size_t count = 0;
    while (flags && flags[count].name) count++;
    return count;
}

const cli_flag *cli_flags_of(const cli_command *command, bool with_common) {
    enum { GROUP_COUNT = 4 };
    const cli_flag *groups[GROUP_COUNT] = {
        command->flags,
        command->groups & CLI_LAYOUT_FLAGS ? layout_flags : NULL,
        command->groups & CLI_WRITE_FLAGS ? write_flags : NULL,
        with_common ? cli_common_flags : NULL,
    };
    size_t total = 0;
    for (size_t i = 0; i < GROUP_COUNT; i++) total += count_flags(groups[i]);
    cli_flag *flags = cli_allocate(total + 1, sizeof *flags), *next = flags;
    for (size_t i = 0; i < GROUP_COUNT; i++)
        for (const cli_flag *flag = groups[i]; flag && flag->name; flag++) *next++ = *flag;
    return flags;
}

mdr_layout_options cli_layout(const cli_call *call) {
    mdr_layout_options layout = MDR_LAYOUT_OPTIONS_INIT;
    for (const cli_value *value = call->values; value->flag; value++) {
        if (strcmp(value->flag->name, "columns") != 0) continue;
        layout.columns = value->items.items;
        layout.column_count = value->items.count;
    }
    layout.cube_size = (uint64_t)cli_number(call, "cube-size", 0);
    layout.file_size = (uint64_t)cli_number(call, "file-size", 0);
    layout.curve = cli_text(call, "curve");
    layout.compression = cli_text(call, "compression");
    layout.sampling = cli_given(call, "no-sampling") ? -1 : cli_given(call, "sampling");
    return layout;
}

static int compare_commands(const void *left, const void *right) {
    const cli_command *first = *(const cli_command *const *)left;
    const cli_command *second = *(const cli_command *const *)right;
    if (first->order != second->order) return first->order < second->order ? -1 : 1;
    return strcmp(first->name, second->name);
}

const cli_command *const *cli_commands(void) {
    size_t count = 0;
    while (cli_command_table[count]) count++;
    qsort(cli_command_table, count, sizeof *cli_command_table, compare_commands);
    return cli_command_table;
}

bool cli_command_is_in(const cli_command *command, const char *first_word) {
    size_t size = strcspn(command->name, " ");
    return strlen(first_word) == size && strncmp(command->name, first_word, size) == 0;
}

cli_texts cli_first_words(void) {
    cli_texts words = {0};
    for (const cli_command *const *command = cli_commands(); *command; command++) {
        size_t seen = 0;
        while (seen < words.count && !cli_command_is_in(*command, words.items[seen])) seen++;
        if (seen == words.count) cli_texts_add(&words, cli_split((*command)->name, ' ').items[0]);
    }
    return words;
}

cli_texts cli_second_words(const char *first_word) {
    cli_texts words = {0};
    for (const cli_command *const *command = cli_commands(); *command; command++) {
        const char *space = strchr((*command)->name, ' ');
        if (space && cli_command_is_in(*command, first_word)) cli_texts_add(&words, space + 1);
    }
    return words;
}

static mdr_status refuse_command(cli_texts words, mdr_error *err) {
    const char *first = words.items[0];
    if (first[0] == '-')
        return cli_fail(err, MDR_INVALID,
                        "the command must come before %.*s; see \"meander --help\"",
                        (int)strcspn(first, "="), first);
    cli_texts second_words = cli_second_words(first);
    if (second_words.count == 0) {
        const char *nearest = cli_nearest(first, cli_first_words());
        if (!nearest)
            return cli_fail(err, MDR_INVALID, "no command \"%s\"; see \"meander --help\"", first);
        return cli_fail(err, MDR_INVALID, "no command \"%s\"; did you mean \"%s\"?", first,
                        nearest);
    }
    const char *nearest = words.count > 1 ? cli_nearest(words.items[1], second_words) : NULL;
    if (nearest)
        return cli_fail(err, MDR_INVALID, "no command \"%s %s\"; did you mean \"%s %s\"?", first,
                        words.items[1], first, nearest);
    const char *choices = second_words.items[0];
    for (size_t i = 1; i < second_words.count; i++)
        choices = cli_format("%s, %s", choices, second_words.items[i]);
    return cli_fail(err, MDR_INVALID, "\"%s\" must be followed by one of: %s", first, choices);
}

mdr_status cli_find_command(const cli_command **out, size_t *used, cli_texts words,
                            mdr_error *err) {
    for (const cli_command *const *command = cli_commands(); *command; command++) {
        const char *space = strchr((*command)->name, ' ');
        if (!cli_command_is_in(*command, words.items[0])) continue;
        if (space && (words.count < 2 || strcmp(space + 1, words.items[1]) != 0)) continue;
        *out = *command;
        *used = space ? 2 : 1;
        return MDR_OK;
    }
    return refuse_command(words, err);
}
