#include "columns.h"

static void levels_follow_the_shape(void **state) {
    (void)state;
    const mdr_schema *schema =
        SCHEMA(LEAF("id", LONG), NESTED("m", MAP, LEAF("k", STRING),
                                        NESTED("v", LIST, NESTED("e", STRUCT, LEAF("x", DATE)))));
    const struct {
        const char *path;
        int def, rep;
    } expected[] = {{"id", 1, 0}, {"m.key", 2, 1}, {"m.value.element.x", 6, 2}};
    assert_int_equal(schema->leaf_count, MDR_COUNT_OF(expected));
    for (size_t i = 0; i < MDR_COUNT_OF(expected); i++) {
        assert_string_equal(schema->leaves[i]->path, expected[i].path);
        assert_int_equal(schema->leaves[i]->def_level, expected[i].def);
        assert_int_equal(schema->leaves[i]->rep_level, expected[i].rep);
    }
    assert_false(schema->leaves[1]->nullable);
    mdr_schema_release(schema);
}

static void impossible_shapes_are_refused(void **state) {
    (void)state;
    mdr_error err;
    const mdr_schema *schema;
    mdr_field empty = LEAF("s", STRUCT), wide = LEAF("d", DECIMAL, 39, 0), loop = LEAF("l", LIST);
    loop.children = &loop;
    loop.child_count = 1;
    assert_fails(mdr_schema_create(&schema, &empty, 1, &err), MDR_UNSUPPORTED, "without fields");
    assert_fails(mdr_schema_create(&schema, &wide, 1, &err), MDR_UNSUPPORTED, "decimal(39,0)");
    assert_fails(mdr_schema_create(&schema, &loop, 1, &err), MDR_UNSUPPORTED, "nests past");
}

static void names_are_found_as_users_write_them(void **state) {
    (void)state;
    mdr_error err;
    const mdr_schema *schema =
        SCHEMA(LEAF("delay", LONG), NESTED("a", STRUCT, LEAF("b", LONG), LEAF("c", LONG)),
               LEAF("a.b", LONG));
    const char *names[] = {"DELAY", "`a`.\"b\"", "A.c", "a.b"};
    const mdr_field *field;
    for (size_t i = 0; i < MDR_COUNT_OF(names); i++) {
        assert_ok(mdr_schema_find(&field, schema, names[i], "flights", &err));
        assert_ptr_equal(field, schema->leaves[i]);
    }
    assert_fails(mdr_schema_find(&field, schema, "dealy", "flights", &err), MDR_INVALID,
                 "no column \"dealy\" in flights; did you mean \"delay\"?");
    mdr_schema_release(schema);
}

static void projection_keeps_maps_whole(void **state) {
    (void)state;
    mdr_error err;
    mdr_field map = NESTED("m", MAP, LEAF("", STRING), LEAF("", LONG));
    const mdr_schema *kept,
        *schema = SCHEMA(LEAF("id", LONG), NESTED("s", STRUCT, LEAF("a", LONG), map));
    const mdr_schema *expected = SCHEMA(NESTED("s", STRUCT, map));
    assert_ok(mdr_schema_project(&kept, schema, (bool[]){false, false, false, true}, &err));
    assert_true(mdr_schema_equal(kept, expected));
    assert_ptr_equal(mdr_schema_counterpart(schema, kept->leaves[1]), schema->leaves[3]);
    assert_null(mdr_schema_counterpart(kept, schema->leaves[1]));
    mdr_schema_release(kept);
    mdr_schema_release(schema);
    mdr_schema_release(expected);
}

static mdr_status unite_and_compare(void *state, mdr_error *err) {
    const mdr_schema *united, **schemas = state;
    MDR_TRY(mdr_schema_unite(&united, schemas[0], "one", schemas[1], "two", err));
    assert_true(mdr_schema_equal(united, schemas[2]));
    mdr_schema_release(united);
    return MDR_OK;
}

static void schemas_unite_by_widening(void **state) {
    (void)state;
    mdr_error err;
    const mdr_schema *schemas[] = {
        SCHEMA(LEAF("v", INTEGER), LEAF("n", VOID), NESTED("s", STRUCT, LEAF("a", FLOAT))),
        SCHEMA(NESTED("S", STRUCT, LEAF("b", DATE), LEAF("a", INTEGER)), LEAF("v", DECIMAL, 5, 2),
               NESTED("n", LIST, LEAF("", LONG))),
        SCHEMA(LEAF("v", DECIMAL, 12, 2), NESTED("n", LIST, LEAF("", LONG)),
               NESTED("s", STRUCT, LEAF("a", DOUBLE), LEAF("b", DATE))),
        SCHEMA(LEAF("v", STRING))};
    sweep_allocations(unite_and_compare, schemas);
    const mdr_schema *united;
    assert_fails(mdr_schema_unite(&united, schemas[0], "one", schemas[3], "two", &err), MDR_INVALID,
                 "\"v\" is integer in one but string in two");
    for (size_t i = 0; i < MDR_COUNT_OF(schemas); i++) mdr_schema_release(schemas[i]);
}

static void type_names_read_back(void **state) {
    (void)state;
    for (mdr_type_kind kind = MDR_TYPE_BOOLEAN; kind <= MDR_TYPE_VOID; kind++) {
        mdr_type type = {kind}, parsed;
        if (kind == MDR_TYPE_DECIMAL) type = (mdr_type){kind, 38, 10};
        assert_true(mdr_type_parse(mdr_type_name(type).text, &parsed));
        assert_true(mdr_type_equal(type, parsed));
    }
    mdr_type parsed;
    assert_false(mdr_type_parse("decimal(39,0)", &parsed));
    assert_false(mdr_type_widens((mdr_type){MDR_TYPE_LONG}, (mdr_type){MDR_TYPE_DOUBLE}));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(levels_follow_the_shape),
                                       cmocka_unit_test(impossible_shapes_are_refused),
                                       cmocka_unit_test(names_are_found_as_users_write_them),
                                       cmocka_unit_test(projection_keeps_maps_whole),
                                       cmocka_unit_test(schemas_unite_by_widening),
                                       cmocka_unit_test(type_names_read_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
