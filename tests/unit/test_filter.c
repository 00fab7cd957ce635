/* The filter's language by example: spellings, nested columns, refusals and failing allocations. */
#include "check.h"

#include "filter/filter.h"

enum { ROWS = 3, LEAVES = 8 };

static mdr_error err;
static const mdr_schema *schema;
static mdr_batch batch;

static void push_column(size_t leaf, const char *const texts[ROWS]) {
    mdr_vector *vector = &batch.vectors[leaf];
    for (size_t row = 0; row < ROWS; row++) {
        mdr_value value = {0};
        assert_true(!texts[row] || mdr_value_parse(vector->type, mdr_bytes_of(texts[row]), &value));
        assert_ok(mdr_vector_push(vector, texts[row] ? vector->max_def : 0, 0, &value, &err));
    }
}

static int make_rows(void **state) {
    (void)state;
    mdr_field number = {"x", .type = {MDR_TYPE_INTEGER}};
    mdr_field fields[LEAVES] = {
        {"delay", .type = {MDR_TYPE_LONG}},
        {"first name", .type = {MDR_TYPE_STRING}},
        {"date", .type = {MDR_TYPE_DATE}},
        {"ratio", .type = {MDR_TYPE_FLOAT}},
        {"local", .type = {MDR_TYPE_TIMESTAMP_NTZ}},
        {"blob", .type = {MDR_TYPE_BINARY}},
        {"point", .type = {MDR_TYPE_STRUCT}, .children = &number, .child_count = 1},
        {"tags", .type = {MDR_TYPE_LIST}, .children = &number, .child_count = 1},
    };
    assert_ok(mdr_schema_create(&schema, fields, LEAVES, &err));
    assert_ok(mdr_batch_init(&batch, schema, &err));
    static const char *const texts[][ROWS] = {
        {"-5", "2", NULL},
        {"O'Hare", "a\\b", NULL},
        {"2001-03-01", "2001-03-02", NULL},
        {"0.1", "NaN", NULL},
        {"2001-03-01 12:00", "2001-03-02", NULL},
        {"\x01\xff", "", NULL},
    };
    for (size_t leaf = 0; leaf < MDR_COUNT_OF(texts); leaf++) push_column(leaf, texts[leaf]);
    mdr_value seven = {.integer = 7};
    /* point is {7}, {null}, null; tags is [7, null], null, []. */
    static const uint8_t slots[][3] = {{6, 2, 0}, {6, 1, 0}, {6, 0, 0}, {7, 3, 0},
                                       {7, 2, 1}, {7, 0, 0}, {7, 1, 0}};
    for (size_t i = 0; i < MDR_COUNT_OF(slots); i++)
        assert_ok(
            mdr_vector_push(&batch.vectors[slots[i][0]], slots[i][1], slots[i][2], &seven, &err));
    batch.row_count = ROWS;
    return 0;
}

static int free_rows(void **state) {
    (void)state;
    mdr_batch_free(&batch);
    mdr_schema_release(schema);
    return 0;
}

/* `expected` has a character for each row: y where it passes. */
static void assert_selects(const char *text, bool stored, const char *expected) {
    mdr_filter *filter;
    mdr_buffer rows = {0};
    size_t count;
    assert_ok(
        (stored ? mdr_filter_parse_stored : mdr_filter_parse)(&filter, text, schema, "t", &err));
    assert_ok(mdr_filter_select(filter, &batch, false, &rows, &count, &err));
    char actual[] = "...";
    for (size_t i = 0; i < count; i++) actual[((const uint32_t *)rows.data)[i]] = 'y';
    if (strcmp(actual, expected) != 0) fail_msg("%.200s gave %s, not %s", text, actual, expected);
    mdr_buffer_free(&rows);
    mdr_filter_free(filter);
}

static void spellings_select_their_rows(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"TRUE", "yyy"},
        {"false or null", "..."},
        {"1 = 1 AND 'a' < 'b' AND NULL IS NULL", "yyy"},
        {"DELAY==+2", ".y."},
        {"delay = '2'", ".y."},
        {"delay<-4.5", "y.."},
        {"delay = 2 OR delay < 0 AND FALSE", ".y."},
        {"NOT delay = 2 AND delay < 0", "y.."},
        {"delay NOT IN (2, NULL)", "..."},
        {"(delay > 0) IS NOT FALSE", ".yy"},
        {"delay <=> 2", ".y."},
        {"delay <=> NULL", "..y"},
        {"delay IS DISTINCT FROM 2", "y.y"},
        {"delay IS NOT DISTINCT FROM point.x", "..y"},
        {"NULL IS DISTINCT FROM delay", "yy."},
        {"\"first name\" = 'O''Hare'", "y.."},
        {"`first name` LIKE 'a\\b'", ".y."},
        {"date = DATE '2001-03-02'", ".y."},
        {"date < '2001-03-01 00:00:01'::timestamp", "y.."},
        {"local > date", "y.."},
        {"ratio = 0.1", "y.."},
        {"ratio = 1e-1", "..."},
        {"ratio > 1e300", ".y."},
        {"ratio > delay", "yy."},
        {"blob = X'01Ff'", "y.."},
        {"point.x = 7", "y.."},
        {"`point`.\"x\" IS NULL", ".yy"},
        {"point IS NULL", "..y"},
        {"tags IS NOT NULL", "y.y"},
    };
    for (size_t i = 0; i < MDR_COUNT_OF(cases); i++)
        assert_selects(cases[i][0], false, cases[i][1]);
}

static void mistakes_are_explained(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {" ", "the filter is empty"},
        {"dealy > 1", "no column \"dealy\" in t; did you mean \"delay\"?"},
        {"delay >", "at its end: expected a column or a value"},
        {"(delay > 1", "expected AND, OR or \")\""},
        {"delay > 1)", "character 10"},
        {"delay IN ()", "expected a column or a value"},
        {"delay BETWEEN 1 OR 2", "the AND of BETWEEN"},
        {"delay > 10L", "(10L)"},
        {"delay > 'soon'", "cannot compare \"delay\" (long) with 'soon'"},
        {"delay > date", "cannot compare \"delay\" (long) with \"date\" (date)"},
        {"delay", "is not a condition"},
        {"delay LIKE '1%'", "LIKE takes a string"},
        {"abs(delay) > 1", "functions are not supported"},
        {"date > 2001-03-01", "dates and text go in single quotes"},
        {"date > '2001-02-30'", "write it like '2001-03-01'"},
        {"local > '2001-03-01 12:00:00Z'", "without a zone"},
        {"`first name` = 'x", "never closed"},
        {"`first name` = Ada", "text goes in single quotes"},
        {"`first name` LIKE 'a!' ESCAPE '!'", "ends with its escape character"},
        {"`first name` LIKE 'a' ESCAPE '!!'", "one character"},
        {"blob = X'1'", "cannot compare"},
        {"tags = 1", "only IS NULL"},
    };
    mdr_filter *filter;
    for (size_t i = 0; i < MDR_COUNT_OF(cases); i++)
        assert_fails(mdr_filter_parse(&filter, cases[i][0], schema, "t", &err), MDR_INVALID,
                     cases[i][1]);
}

static void stored_conditions_follow_spark_or_are_refused(void **state) {
    (void)state;
    assert_selects("ratio = 0.1", true, "...");
    mdr_filter *filter;
    assert_fails(mdr_filter_parse_stored(&filter, "blob = 'a\\n'", schema, "t", &err), MDR_INVALID,
                 "backslash");
    assert_fails(mdr_filter_parse_stored(&filter, "blob = \"first name\"", schema, "t", &err),
                 MDR_INVALID, "text or a name");
}

static void chains_may_be_long_and_nesting_is_bounded(void **state) {
    (void)state;
    mdr_buffer text = {0};
    for (int i = 0; i < 50000; i++) mdr_buffer_printf(&text, "%sdelay = %d", i ? " OR " : "", i);
    assert_selects(mdr_buffer_text(&text), false, ".y.");

    mdr_filter *filter;
    mdr_buffer_clear(&text);
    for (int i = 0; i < 50000; i++) mdr_buffer_append_text(&text, "NOT (");
    assert_fails(mdr_filter_parse(&filter, mdr_buffer_text(&text), schema, "t", &err), MDR_INVALID,
                 "nest more than");
    mdr_buffer_free(&text);
}

static void impossible_bounds_prove_nothing(void **state) {
    (void)state;
    mdr_filter *filter;
    assert_ok(mdr_filter_parse(&filter, "delay = 100", schema, "t", &err));
    mdr_bounds bounds[LEAVES] = {{true, true, .min.integer = 1, .max.integer = 9}};
    assert_int_equal(mdr_filter_test(filter, bounds), MDR_MATCHES_NONE);
    bounds[0].min.integer = 10;
    assert_int_equal(mdr_filter_test(filter, bounds), MDR_MATCHES_SOME);
    mdr_filter_free(filter);
}

static size_t allocations_left;

static bool refuse_one(size_t size) {
    (void)size;
    return allocations_left-- == 0;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    const char *text = "delay IN (1, 2, 1e12) AND NOT (`first name` LIKE 'a_%' OR blob <=> X'00')";
    mdr_status status = MDR_NOMEM;
    for (size_t allowed = 0; status == MDR_NOMEM; allowed++) {
        mdr_filter *filter, *copy = NULL;
        allocations_left = allowed;
        mdr_memory_set_fault_hook(refuse_one);
        status = mdr_filter_parse(&filter, text, schema, "t", &err);
        if (status == MDR_OK) status = mdr_filter_rebind(&copy, filter, schema, &err);
        mdr_memory_set_fault_hook(NULL);
        assert_int_equal(status, allocations_left > allowed ? MDR_NOMEM : MDR_OK);
        mdr_filter_free(filter);
        mdr_filter_free(copy);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_select_their_rows),
        cmocka_unit_test(mistakes_are_explained),
        cmocka_unit_test(stored_conditions_follow_spark_or_are_refused),
        cmocka_unit_test(chains_may_be_long_and_nesting_is_bounded),
        cmocka_unit_test(impossible_bounds_prove_nothing),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, make_rows, free_rows);
}
