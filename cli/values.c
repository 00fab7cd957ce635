/* Reading the value of a flag by its kind. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "framework.h"

#define DIGITS "0123456789"

typedef struct {
    const char *name;
    int64_t factor;
} unit;

static const unit size_units[] = {
    {"", 1},
    {"B", 1},
    {"KiB", 1LL << 10},
    {"MiB", 1LL << 20},
    {"GiB", 1LL << 30},
    {"TiB", 1LL << 40},
    {"KB", 1000},
    {"MB", 1000000},
    {"GB", 1000000000},
    {"TB", 1000000000000},
    {0},
};

static const unit duration_units[] = {
    {"ms", 1},      {"s", 1000},     {"m", 60000},     {"min", 60000},
    {"h", 3600000}, {"d", 86400000}, {"w", 604800000}, {0},
};

/* Digits, which underscores may group. */
static bool take_whole(const char **text, int64_t *number) {
    if (strspn(*text, DIGITS) == 0) return false;
    *number = 0;
    for (; strspn(*text, DIGITS) || (**text == '_' && strspn(*text + 1, DIGITS)); (*text)++)
        if (**text != '_' && (__builtin_mul_overflow(*number, 10, number) ||
                              __builtin_add_overflow(*number, **text - '0', number)))
            return false;
    return true;
}

/* A number and its unit, such as "1.5GiB". */
static bool take_amount(const char **text, const unit *units, bool any_case, int64_t *amount) {
    int64_t whole;
    if (!take_whole(text, &whole)) return false;
    double part = 0;
    if (**text == '.') {
        size_t size = 1 + strspn(*text + 1, DIGITS);
        if (size == 1) return false;
        part = strtod(cli_format("%.*s", (int)size, *text), NULL);
        *text += size;
    }
    *text += strspn(*text, " ");
    size_t size = strcspn(*text, DIGITS);
    for (; units->name; units++) {
        if (strlen(units->name) != size) continue;
        if ((any_case ? strncasecmp : strncmp)(units->name, *text, size) != 0) continue;
        *text += size;
        int64_t halves = (int64_t)(part * 2 * (double)units->factor);
        return !__builtin_mul_overflow(whole, units->factor, amount) &&
               !__builtin_add_overflow(*amount, (halves + 1) / 2, amount);
    }
    return false;
}

static bool parse_duration(const char *text, int64_t *total_ms) {
    *total_ms = 0;
    if (strcmp(text, "0") == 0) return true;
    do {
        int64_t part_ms;
        /* Case counts, so that "1M", meant as a month, is not taken for a minute. */
        if (!take_amount(&text, duration_units, false, &part_ms) ||
            __builtin_add_overflow(*total_ms, part_ms, total_ms))
            return false;
    } while (*text);
    return true;
}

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
    case CLI_NUMBER: return take_whole(&text, &value->number) && !*text;
    case CLI_SIZE: return take_amount(&text, size_units, true, &value->number) && !*text;
    case CLI_DURATION: return parse_duration(text, &value->number);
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
