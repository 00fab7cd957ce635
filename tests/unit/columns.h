/* Short ways to write schemas and to fill and show vectors, and a sweep of allocation failures. */
#ifndef MDR_TESTS_COLUMNS_H
#define MDR_TESTS_COLUMNS_H

#include "base/system.h"
#include "check.h"
#include "column/batch.h"

#define LEAF(label, kind, ...)                                                                     \
    {                                                                                              \
        .name = (label), .nullable = true, .type = { MDR_TYPE_##kind, __VA_ARGS__ }                \
    }
#define NESTED(label, kind, ...)                                                                   \
    {                                                                                              \
        .name = (label), .nullable = true, .type = {MDR_TYPE_##kind},                              \
        .children = (mdr_field[]){__VA_ARGS__},                                                    \
        .child_count = MDR_COUNT_OF(((mdr_field[]){__VA_ARGS__}))                                  \
    }
#define SCHEMA(...) schema_of((mdr_field)NESTED("", STRUCT, __VA_ARGS__))

static inline const mdr_schema *schema_of(mdr_field row) {
    mdr_error err;
    const mdr_schema *schema;
    assert_ok(mdr_schema_create(&schema, row.children, row.child_count, &err));
    return schema;
}

/* Takes over `schema`. */
static inline mdr_batch batch_of(const mdr_schema *schema) {
    mdr_error err;
    mdr_batch batch;
    assert_ok(mdr_batch_init(&batch, schema, &err));
    mdr_schema_release(schema);
    return batch;
}

/* Slots are separated by spaces. One without a value is "_" and its definition level, and each "+"
 * before a slot is a repetition level: the list [1, null] and an empty one are "1 +_2 _1". */
static inline void push_slots(mdr_vector *vector, const char *text) {
    mdr_error err;
    while (*text) {
        size_t rep = strspn(text, "+"), size = strcspn(text + rep, " ");
        text += rep;
        mdr_value value = {0};
        if (*text != '_')
            assert_true(
                mdr_value_parse(vector->type, (mdr_bytes){(const uint8_t *)text, size}, &value));
        uint8_t def = *text == '_' ? text[1] - '0' : vector->max_def;
        assert_ok(mdr_vector_push(vector, def, (uint8_t)rep, &value, &err));
        text += size + (text[size] == ' ');
    }
}

static inline void show_slots(mdr_buffer *out, const mdr_vector *vector, size_t first, size_t end) {
    for (size_t slot = first; slot < end; slot++) {
        if (out->size) mdr_buffer_append_byte(out, ' ');
        for (size_t i = 0; vector->max_rep && i < vector->rep.data[slot]; i++)
            mdr_buffer_append_byte(out, '+');
        mdr_value value = mdr_vector_value(vector, slot);
        if (mdr_vector_is_null(vector, slot))
            mdr_buffer_printf(out, "_%d", mdr_vector_def(vector, slot));
        else
            mdr_value_format(out, vector->type, &value);
    }
}

static inline void assert_slots(const mdr_vector *vector, const char *expected) {
    mdr_buffer text = {0};
    show_slots(&text, vector, 0, vector->count);
    assert_string_equal(mdr_buffer_text(&text), expected);
    mdr_buffer_free(&text);
}

static size_t allocations_until_fault;

static inline bool refuse_one_allocation(size_t size) {
    (void)size;
    return allocations_until_fault-- == 0;
}

/* Runs `operation` with its first allocation failing, then its second, until it succeeds. */
static inline void sweep_allocations(mdr_status (*operation)(void *state, mdr_error *err),
                                     void *state) {
    mdr_error err;
    for (size_t fault = 0;; fault++) {
        allocations_until_fault = fault;
        mdr_memory_set_fault_hook(refuse_one_allocation);
        mdr_status status = operation(state, &err);
        mdr_memory_set_fault_hook(NULL);
        bool met_fault = allocations_until_fault > fault;
        assert_int_equal(status, met_fault ? MDR_NOMEM : MDR_OK);
        if (!met_fault) return;
    }
}

#endif
