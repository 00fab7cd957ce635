/* Sorting the words after a command into flags and arguments, and handing them out. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "framework.h"

static cli_value *find_value(const cli_call *call, const char *name) {
    for (cli_value *value = call->values; value->flag; value++)
        if (strcmp(value->flag->name, name) == 0) return value;
    return NULL;
}

static mdr_status refuse_flag(const cli_call *call, const char *word, mdr_error *err) {
    const char *command = call->command->name;
    cli_texts names = {0};
    for (const cli_value *value = call->values; value->flag; value++)
        cli_texts_add(&names, value->flag->name);
    const char *nearest = cli_nearest(word + strspn(word, "-"), names);
    if (nearest)
        return cli_fail(err, MDR_INVALID, "%s has no flag %s; did you mean --%s?", command, word,
                        nearest);
    return cli_fail(err, MDR_INVALID, "%s has no flag %s; see \"meander %s --help\"", command, word,
                    command);
}

/* Reads the flag at *position, and moves on to its value when that is the next word. */
static mdr_status take_flag(cli_call *call, cli_texts words, size_t *position, mdr_error *err) {
    const char *word = words.items[*position], *text = strchr(word, '=');
    if (text) word = cli_format("%.*s", (int)(text++ - word), word);
    cli_value *value = word[1] == '-' ? find_value(call, word + 2) : NULL;
    if (!value) return refuse_flag(call, word, err);
    if (value->flag->kind == CLI_SWITCH)
        return text ? cli_fail(err, MDR_INVALID, "%s takes no value", word)
                    : cli_value_add(value, "", err);
    if (!text) {
        /* Swallowing a flag such as --dry-run as the value could do real harm. */
        if (++*position == words.count || strncmp(words.items[*position], "--", 2) == 0)
            return cli_fail(err, MDR_INVALID, "%s needs a value: %s", word,
                            cli_flag_synopsis(value->flag));
        text = words.items[*position];
    }
    return cli_value_add(value, text, err);
}

static mdr_status refuse_missing(const cli_command *command, const char *what, mdr_error *err) {
    return cli_fail(err, MDR_INVALID, "%s needs %s; usage: %s", command->name, what,
                    cli_usage(command));
}

/* KEY=VALUE may be a setting that lacks its --option, and so a secret. */
static bool looks_like_setting(const char *word) {
    return word[strcspn(word, "=/")] == '=';
}

/* An input may look the same, as in day=1/part.csv, but then its first component is there. */
static bool is_stray_setting(const char *word) {
    if (!looks_like_setting(word)) return false;
    const char *first = cli_format("%.*s", (int)strcspn(word, "/{"), word);
    glob_t found;
    bool exists = glob(first, 0, NULL, &found) == 0;
    globfree(&found);
    return !exists && access(first, F_OK) != 0 && word[strlen(first)] != '{';
}

static mdr_status refuse_extra(const cli_command *command, const char *word, mdr_error *err) {
    int key_size = (int)strcspn(word, "=");
    if (looks_like_setting(word))
        return cli_fail(err, MDR_INVALID,
                        "unexpected argument \"%.*s=...\"; each setting needs its own --option",
                        key_size, word);
    return cli_fail(err, MDR_INVALID, "unexpected argument \"%s\"; usage: %s", word,
                    cli_usage(command));
}

static mdr_status check_complete(const cli_call *call, mdr_error *err) {
    const cli_command *command = call->command;
    cli_texts names = cli_split(command->arguments, ' '), given = call->arguments;
    if (given.count < names.count && names.items[given.count][0] != '[')
        return refuse_missing(command, names.items[given.count], err);
    if (given.count > names.count && !(names.count && strstr(command->arguments, "...")))
        return refuse_extra(command, given.items[names.count], err);
    const cli_value *options = find_value(call, "option");
    for (size_t i = 1; options && options->text && i < given.count; i++)
        if (is_stray_setting(given.items[i])) return refuse_extra(command, given.items[i], err);
    for (size_t i = 0; i < given.count; i++)
        if (!*given.items[i])
            return cli_fail(err, MDR_INVALID, "an argument is empty; usage: %s",
                            cli_usage(command));
    for (const cli_value *value = call->values; value->flag; value++)
        if (value->flag->required && !value->text)
            return refuse_missing(command, cli_format("--%s", value->flag->name), err);
    return MDR_OK;
}

bool cli_asks_for_help(cli_texts words) {
    for (size_t i = 0; i < words.count && strcmp(words.items[i], "--") != 0; i++)
        if (strcmp(words.items[i], "--help") == 0 || strcmp(words.items[i], "-h") == 0) return true;
    return false;
}

mdr_status cli_parse_arguments(cli_call *call, cli_texts words, mdr_error *err) {
    const cli_flag *flags = cli_flags_of(call->command, true);
    size_t count = 0;
    while (flags[count].name) count++;
    call->values = cli_allocate(count + 1, sizeof *call->values);
    for (size_t i = 0; i < count; i++) call->values[i].flag = &flags[i];

    bool flags_ended = false;
    for (size_t position = 0; position < words.count; position++) {
        const char *word = words.items[position];
        if (flags_ended || word[0] != '-' || word[1] == '\0')
            cli_texts_add(&call->arguments, word);
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (take_flag(call, words, &position, err) != MDR_OK)
            return MDR_INVALID;
    }
    return check_complete(call, err);
}

static const cli_value *declared(const cli_call *call, const char *flag) {
    const cli_value *value = find_value(call, flag);
    if (value) return value;
    (void)fprintf(stderr, "meander: bug: %s does not declare --%s\n", call->command->name, flag);
    abort();
}

bool cli_given(const cli_call *call, const char *flag) {
    return declared(call, flag)->text != NULL;
}

const char *cli_text(const cli_call *call, const char *flag) {
    return declared(call, flag)->text;
}

int64_t cli_number(const cli_call *call, const char *flag, int64_t absent) {
    const cli_value *value = declared(call, flag);
    return value->text ? value->number : absent;
}

double cli_fraction(const cli_call *call, const char *flag, double absent) {
    const cli_value *value = declared(call, flag);
    return value->text ? value->fraction : absent;
}

cli_texts cli_list(const cli_call *call, const char *flag) {
    return declared(call, flag)->items;
}

mdr_properties cli_pairs(const cli_call *call, const char *flag) {
    cli_texts texts = cli_list(call, flag);
    mdr_property *pairs = cli_allocate(texts.count, sizeof *pairs);
    size_t count = 0;
    for (size_t i = 0; i < texts.count; i++) {
        size_t key_size = strcspn(texts.items[i], "="), place = 0;
        const char *key = cli_format("%.*s", (int)key_size, texts.items[i]);
        /* A later value replaces an earlier one. */
        while (place < count && strcmp(pairs[place].key, key) != 0) place++;
        pairs[place] = (mdr_property){key, texts.items[i] + key_size + 1};
        count += place == count;
    }
    return (mdr_properties){pairs, count};
}
