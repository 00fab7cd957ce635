/* Reading the value of a flag by its kind. */
#include <stdlib.h>
#include <string.h>

#include "framework.h"

#define DIGITS "0123456789"

static bool parse_fraction(const char *text, double *fraction) {
    if (text[strspn(text, DIGITS ".eE-%")] != '\0') return false;
    char *end;
    *fraction = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0)) return false;
    if (*end) *fraction /= 100;
    return *fraction >= 0 && *fraction <= 1;
}

static bool parse_choice(const char *text, const char *choices, int64_t *position) {
    cli_texts words = cli_split(choices, '|');
    for (*position = 0; (size_t)*position < words.count; (*position)++)
        if (strcmp(words.items[*position], text) == 0) return true;
    return false;
}

/* Where the first item of a list ends, or NULL when a quote or parenthesis stays open. */
static const char *item_end(const char *text) {
    size_t depth = 0;
    for (; *text && (*text != ',' || depth); text++) {
        if (*text == '(') depth++;
        if (*text == ')' && depth) depth--;
        if ((*text == '"' || *text == '`') && !(text = strchr(text + 1, *text))) return NULL;
    }
    return depth ? NULL : text;
}

static bool parse_list(const char *text, cli_texts *items) {
    for (;;) {
        text += strspn(text, " ");
        const char *end = item_end(text);
        if (!end || end == text) return false;
        const char *last = end;
        while (last[-1] == ' ') last--;
        cli_texts_add(items, cli_format("%.*s", (int)(last - text), text));
        if (!*end) return true;
        text = end + 1;
    }
}

static bool parse(cli_value *value, const char *text) {
    switch (value->flag->kind) {
    case CLI_NUMBER: return mdr_count_parse(text, &value->number);
    case CLI_SIZE: return mdr_size_parse(text, &value->number);
    case CLI_DURATION: return mdr_duration_parse(text, &value->number);
    case CLI_FRACTION: return parse_fraction(text, &value->fraction);
    case CLI_CHOICE: return parse_choice(text, value->flag->value_name, &value->number);
    case CLI_LIST: return parse_list(text, &value->items);
    case CLI_PAIR: return text[0] != '=' && strchr(text, '=');
    case CLI_PATH: return *text;
    default: return true;
    }
}

static const char *expectation(const cli_flag *flag) {
    switch (flag->kind) {
    case CLI_NUMBER: return flag->positive ? "a whole number above 0" : "a whole number, 0 or more";
    case CLI_SIZE: return "a size such as 4096, 128MiB or 1.5GB";
    case CLI_DURATION: return "a duration such as 90s, 50m, 12h or 7d";
    case CLI_FRACTION:
        return flag->positive ? "a fraction above 0 and at most 1" : "a fraction from 0 to 1";
    case CLI_CHOICE: return cli_format("one of %s", flag->value_name);
    case CLI_LIST: return "a list such as a,b with no empty item, open quote or open parenthesis";
    default: return "a path";
    }
}

bool cli_flag_repeats(const cli_flag *flag) {
    return flag->repeatable || flag->kind == CLI_LIST || flag->kind == CLI_PAIR;
}

mdr_status cli_value_add(cli_value *value, const char *text, mdr_error *err) {
    const cli_flag *flag = value->flag;
    if (value->text && flag->kind != CLI_SWITCH && !cli_flag_repeats(flag))
        return cli_fail(err, MDR_INVALID, "--%s is given twice; give it once", flag->name);
    bool valid = parse(value, text);
    /* A setting may be a secret, so it is not repeated. */
    if (!valid && flag->kind == CLI_PAIR)
        return cli_fail(err, MDR_INVALID, "--%s must be %s", flag->name, flag->value_name);
    if (!valid)
        return cli_fail(err, MDR_INVALID, "--%s must be %s, not \"%s\"", flag->name,
                        expectation(flag), text);
    if (flag->positive && value->number == 0 && value->fraction == 0)
        return cli_fail(err, MDR_INVALID, "--%s must be above 0%s", flag->name,
                        flag->kind == CLI_FRACTION ? " and at most 1" : "");
    if (flag->kind != CLI_LIST) cli_texts_add(&value->items, text);
    value->text = text;
    return MDR_OK;
}
