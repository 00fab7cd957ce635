/* Counts, sizes and durations as people write them. */
#include <meander/core.h>
#include <string.h>
#include <strings.h>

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
        /* Not strtod(), whose decimal mark is the locale's. */
        for (size_t i = size - 1; i > 0; i--) part = (part + ((*text)[i] - '0')) / 10;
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

bool mdr_count_parse(const char *text, int64_t *count) {
    return take_whole(&text, count) && !*text;
}

bool mdr_size_parse(const char *text, int64_t *bytes) {
    return take_amount(&text, size_units, true, bytes) && !*text;
}

bool mdr_duration_parse(const char *text, int64_t *total_ms) {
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
