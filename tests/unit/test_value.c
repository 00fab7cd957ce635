#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "column/real.h"
#include "columns.h"

#define TYPE(kind, ...)                                                                            \
    { MDR_TYPE_##kind, __VA_ARGS__ }

static void assert_text(mdr_type type, const mdr_value *value, const char *expected) {
    mdr_buffer text = {0};
    mdr_value_format(&text, type, value);
    assert_string_equal(mdr_buffer_text(&text), expected);
    mdr_buffer_free(&text);
}

static void text_is_read_exactly_or_refused(void **state) {
    (void)state;
    static const struct {
        mdr_type type;
        const char *given, *canonical; /* NULL: refused. */
    } cases[] = {
        {TYPE(BOOLEAN), "TRUE", "true"},
        {TYPE(BOOLEAN), "yes", NULL},
        {TYPE(BYTE), "-128", "-128"},
        {TYPE(BYTE), "128", NULL},
        {TYPE(INTEGER), "1.20e2", "120"},
        {TYPE(INTEGER), "1.5", NULL},
        {TYPE(INTEGER), "-", NULL},
        {TYPE(LONG), "-9223372036854775808", "-9223372036854775808"},
        {TYPE(LONG), "9223372036854775808", NULL},
        {TYPE(LONG), "1e999999999999999999999", NULL},
        {TYPE(DECIMAL, 4, 2), "-.5", "-0.50"},
        {TYPE(DECIMAL, 4, 2), "0.005", NULL},
        {TYPE(DECIMAL, 4, 2), "100", NULL},
        {TYPE(DECIMAL, 38, 38), "-.99999999999999999999999999999999999999",
         "-0.99999999999999999999999999999999999999"},
        {TYPE(DOUBLE), "3", "3.0"},
        {TYPE(DOUBLE), "-0", "-0.0"},
        {TYPE(DOUBLE), "1e16", "1e+16"},
        {TYPE(DOUBLE), "1e23", "1e+23"},
        {TYPE(DOUBLE), "4.9e-324", "5e-324"},
        {TYPE(DOUBLE), "1.7976931348623157e308", "1.7976931348623157e+308"},
        {TYPE(DOUBLE), "9007199254740993.000000000000000001", "9007199254740994.0"},
        {TYPE(DOUBLE), "1e309", NULL},
        {TYPE(DOUBLE), "1,5", NULL},
        {TYPE(DOUBLE), "-inf", "-Infinity"},
        {TYPE(FLOAT), "nan", "NaN"},
        {TYPE(FLOAT), "0.1", "0.1"},
        {TYPE(DATE), "2000-2-29", "2000-02-29"},
        {TYPE(DATE), "1900-02-29", NULL},
        {TYPE(DATE), "-0001-01-01", "-0001-01-01"},
        {TYPE(DATE), "+10000-01-01", "+10000-01-01"},
        {TYPE(TIMESTAMP), "1970-01-01 01:59:59.50+02:00", "1969-12-31T23:59:59.5Z"},
        {TYPE(TIMESTAMP), "9999-12-31", "9999-12-31T00:00:00Z"},
        {TYPE(TIMESTAMP), "2001-03-01T12:00:00.0000001", NULL},
        {TYPE(TIMESTAMP_NTZ), "2001-03-01T12:00", "2001-03-01T12:00:00"},
        {TYPE(TIMESTAMP_NTZ), "2001-03-01T12:00:00Z", NULL},
        {TYPE(TIMESTAMP_NS), "9999-12-31", NULL},
        {TYPE(TIME), "23:59:59.000000001", "23:59:59.000000001"},
    };
    for (size_t i = 0; i < MDR_COUNT_OF(cases); i++) {
        mdr_value value;
        bool parsed = mdr_value_parse(cases[i].type, mdr_bytes_of(cases[i].given), &value);
        if (parsed != (cases[i].canonical != NULL)) fail_msg("%s", cases[i].given);
        if (parsed) assert_text(cases[i].type, &value, cases[i].canonical);
    }
}

static void a_decimal_comma_locale_changes_nothing(void **state) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8") && !setlocale(LC_ALL, "fr_FR.UTF-8")) skip();
    text_is_read_exactly_or_refused(state);
    setlocale(LC_ALL, "C");
}

static double read_with_libc(const char *text, bool single) {
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static void reals_are_shortest_and_read_back(void **state) {
    (void)state;
    uint64_t seed = 1;
    mdr_buffer text = {0};
    for (int i = 0; i < 100000; i++) {
        bool single = i % 2;
        mdr_type type = {single ? MDR_TYPE_FLOAT : MDR_TYPE_DOUBLE};
        uint64_t significand = (mdr_random_next(&seed) >> (11 + i % 53)) + 1;
        int range = i % 5 ? 70 : 1070, exponent = (int)(mdr_random_next(&seed) % (2 * range));
        mdr_value value = {.real = ldexp((double)significand, exponent - range)}, parsed;
        if (single) value.real = (float)value.real;
        if (value.real == 0 || isinf(value.real)) continue;
        mdr_buffer_clear(&text);
        mdr_value_format(&text, type, &value);
        assert_true(read_with_libc(mdr_buffer_text(&text), single) == value.real);
        assert_true(mdr_value_parse(type, mdr_buffer_bytes(&text), &parsed));
        assert_true(parsed.real == value.real);

        char shorter[400];
        int digits = snprintf(shorter, sizeof shorter, "%llu",
                              (unsigned long long)mdr_real_shortest(value.real, single).digits);
        if (digits == 1) continue;
        snprintf(shorter, sizeof shorter, "%.*e", digits - 2, value.real);
        assert_true(read_with_libc(shorter, single) != value.real);
    }
    mdr_buffer_free(&text);
}

static void the_calendar_agrees_with_libc(void **state) {
    (void)state;
    for (int64_t days = -800000; days < 3000000; days += 37) {
        time_t seconds = (time_t)(days * MDR_SECONDS_PER_DAY);
        struct tm expected;
        assert_non_null(gmtime_r(&seconds, &expected));
        int64_t year;
        unsigned month, day;
        mdr_civil_from_days(days, &year, &month, &day);
        assert_int_equal(year, expected.tm_year + 1900);
        assert_int_equal(month, expected.tm_mon + 1);
        assert_int_equal(day, expected.tm_mday);
        assert_int_equal(mdr_days_from_civil(year, month, day), days);
    }
}

static void casts_are_exact_or_refused(void **state) {
    (void)state;
    static const struct {
        mdr_type from, to;
        const char *given, *expected;
    } cases[] = {
        {TYPE(LONG), TYPE(DOUBLE), "9007199254740992", "9007199254740992.0"},
        {TYPE(LONG), TYPE(DOUBLE), "9007199254740993", NULL},
        {TYPE(LONG), TYPE(SHORT), "32768", NULL},
        {TYPE(DOUBLE), TYPE(DECIMAL, 5, 2), "-0.1", "-0.10"},
        {TYPE(DOUBLE), TYPE(LONG), "0.5", NULL},
        {TYPE(DOUBLE), TYPE(LONG), "NaN", NULL},
        {TYPE(DOUBLE), TYPE(LONG), "9223372036854775808", NULL},
        {TYPE(DECIMAL, 38, 0), TYPE(DECIMAL, 38, 30), "1e37", NULL},
        {TYPE(DATE), TYPE(TIMESTAMP_NTZ), "1969-12-31", "1969-12-31T00:00:00"},
        {TYPE(TIMESTAMP), TYPE(DATE), "2001-03-01 00:01", NULL},
    };
    for (size_t i = 0; i < MDR_COUNT_OF(cases); i++) {
        mdr_value value;
        assert_true(mdr_value_parse(cases[i].from, mdr_bytes_of(cases[i].given), &value));
        bool cast = mdr_value_cast(cases[i].from, cases[i].to, &value);
        if (cast != (cases[i].expected != NULL)) fail_msg("%s", cases[i].given);
        if (cast) assert_text(cases[i].to, &value, cases[i].expected);
    }
}

static void nan_is_highest_and_bytes_are_unsigned(void **state) {
    (void)state;
    mdr_type real = TYPE(DOUBLE), string = TYPE(STRING);
    mdr_value nan = {.real = NAN}, infinity = {.real = INFINITY};
    mdr_value zero = {.real = 0.0}, negative_zero = {.real = -0.0};
    mdr_value ascii = {.bytes = mdr_bytes_of("z")}, accented = {.bytes = mdr_bytes_of("é")};
    assert_true(mdr_value_compare(real, &nan, &infinity) > 0);
    assert_int_equal(mdr_value_compare(real, &nan, &nan), 0);
    assert_int_equal(mdr_value_compare(real, &zero, &negative_zero), 0);
    assert_true(mdr_value_compare(string, &ascii, &accented) < 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(text_is_read_exactly_or_refused),
                                       cmocka_unit_test(a_decimal_comma_locale_changes_nothing),
                                       cmocka_unit_test(reals_are_shortest_and_read_back),
                                       cmocka_unit_test(the_calendar_agrees_with_libc),
                                       cmocka_unit_test(casts_are_exact_or_refused),
                                       cmocka_unit_test(nan_is_highest_and_bytes_are_unsigned)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
