#include "ops/constraints.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "filter/filter.h"
#include "text/spelling.h"

#define CHECK_PREFIX "delta.constraints."
#define MAX_SHOWN_VALUES 8

typedef struct {
    const char *label, *expression;
    mdr_filter *filter;
} condition;

typedef struct {
    const mdr_field *leaf;
    unsigned long characters;
} length_limit;

struct mdr_constraints {
    const mdr_schema *schema;
    const char *table_name;
    MDR_ARRAY(condition) conditions;
    MDR_ARRAY(length_limit) limits;
    mdr_arena arena;
};

void mdr_constraints_close(mdr_constraints *constraints) {
    if (!constraints) return;
    for (size_t i = 0; i < constraints->conditions.count; i++)
        mdr_filter_free(constraints->conditions.items[i].filter);
    mdr_free(constraints->conditions.items);
    mdr_free(constraints->limits.items);
    mdr_arena_free(&constraints->arena);
    mdr_free(constraints);
}

/* `label` is in the arena, or NULL when memory ran out. */
static mdr_status add_condition(mdr_constraints *constraints, const char *label,
                                const char *expression, mdr_error *err) {
    condition added = {label, mdr_arena_strdup(&constraints->arena, expression)};
    if (!label || !added.expression) return mdr_no_memory(err);
    mdr_error cause = {0};
    mdr_status status = mdr_filter_parse_stored(&added.filter, expression, constraints->schema,
                                                constraints->table_name, &cause);
    if (status == MDR_NOMEM) return mdr_no_memory(err);
    if (status != MDR_OK)
        return mdr_fail(err, MDR_UNSUPPORTED,
                        "%s has the %s (%s), which Meander cannot evaluate, so add its rows with "
                        "another engine: %s",
                        constraints->table_name, label, expression, cause.message);
    if (MDR_ARRAY_PUSH(&constraints->conditions, added)) return MDR_OK;
    mdr_filter_free(added.filter);
    return mdr_no_memory(err);
}

/* An invariant is JSON within a JSON string: {"expression": {"expression": "x > 3"}}. */
static mdr_status add_invariant(mdr_constraints *constraints, const mdr_field *field,
                                const char *text, mdr_error *err) {
    json_object *invariant;
    mdr_status status = mdr_json_parse(&invariant, mdr_bytes_of(text), err);
    MDR_TRY(mdr_wrap(err, status, "the invariant of column \"%s\"", field->path));
    const char *expression =
        mdr_json_string(mdr_json_member(invariant, "expression", json_type_object), "expression");
    const char *label =
        mdr_arena_format(&constraints->arena, "invariant of column \"%s\"", field->path);
    status = add_condition(constraints, label, expression ? expression : "", err);
    json_object_put(invariant);
    return status;
}

/* Spark keeps a type such as "varchar(10)" or "map<char(2),string>" beside a plain string column.
 * Each "char(N)" or "string" in it stands for the field's next string leaf. */
static mdr_status add_length_limits(mdr_constraints *constraints, const mdr_field *field,
                                    const char *type, mdr_error *err) {
    size_t leaf = field->first_leaf, end = leaf + field->leaf_count;
    for (const char *at = type; *at; at++) {
        bool limited = mdr_starts_with(at, "char(");
        bool plain = mdr_starts_with(at, "string") && strchr(",>", at[6]) &&
                     (at == type || strchr(":<, ", at[-1]));
        if (!limited && !plain) continue;
        while (leaf < end && constraints->schema->leaves[leaf]->type.kind != MDR_TYPE_STRING)
            leaf++;
        if (leaf == end) break;
        length_limit limit = {constraints->schema->leaves[leaf++],
                              limited ? strtoul(at + 5, NULL, 10) : 0};
        if (limited && !MDR_ARRAY_PUSH(&constraints->limits, limit)) return mdr_no_memory(err);
    }
    return MDR_OK;
}

/* `stored` is the snapshot's field, which has the metadata. */
static mdr_status add_field_metadata(mdr_constraints *constraints, const mdr_field *stored,
                                     const mdr_field *field, mdr_error *err) {
    json_object *metadata;
    MDR_TRY(mdr_json_parse(&metadata, mdr_bytes_of(stored->metadata), err));
    const char *invariant = mdr_json_string(metadata, "delta.invariants");
    const char *type = mdr_json_string(metadata, "__CHAR_VARCHAR_TYPE_STRING");
    mdr_status status = invariant ? add_invariant(constraints, field, invariant, err) : MDR_OK;
    if (status == MDR_OK && type) status = add_length_limits(constraints, field, type, err);
    json_object_put(metadata);
    return status;
}

static mdr_status add_fields(mdr_constraints *constraints, const mdr_field *stored,
                             size_t stored_count, const mdr_field *fields, size_t count,
                             mdr_error *err) {
    for (size_t i = 0; i < stored_count; i++) {
        const mdr_field *field = mdr_field_named(fields, count, stored[i].name);
        if (!field) continue;
        if (stored[i].metadata) MDR_TRY(add_field_metadata(constraints, &stored[i], field, err));
        MDR_TRY(add_fields(constraints, stored[i].children, stored[i].child_count, field->children,
                           field->child_count, err));
    }
    return MDR_OK;
}

mdr_status mdr_constraints_open(mdr_constraints **out, const mdr_snapshot *snapshot,
                                const mdr_schema *schema, mdr_error *err) {
    *out = NULL;
    mdr_constraints *constraints = mdr_calloc(1, sizeof *constraints);
    if (!constraints) return mdr_no_memory(err);
    constraints->schema = schema;
    constraints->table_name = snapshot->name;
    mdr_status status;
    MDR_CHECK(add_fields(constraints, snapshot->schema->columns, snapshot->schema->column_count,
                         schema->columns, schema->column_count, err));
    const size_t prefix_size = strlen(CHECK_PREFIX);
    for (size_t i = 0; i < snapshot->configuration.count; i++) {
        mdr_property setting = snapshot->configuration.items[i];
        mdr_bytes prefix = {(const uint8_t *)setting.key,
                            MDR_MIN(strlen(setting.key), prefix_size)};
        if (!setting.value || !mdr_spells_word(prefix, CHECK_PREFIX)) continue;
        const char *label = mdr_arena_format(&constraints->arena, "CHECK constraint \"%s\"",
                                             setting.key + prefix_size);
        MDR_CHECK(add_condition(constraints, label, setting.value, err));
    }
    *out = constraints;
    constraints = NULL;
cleanup:
    mdr_constraints_close(constraints);
    return status;
}

static void show_values(mdr_buffer *out, const mdr_batch *batch, size_t row,
                        const bool *used_leaf) {
    for (size_t leaf = 0, shown = 0; leaf < batch->schema->leaf_count && shown < MAX_SHOWN_VALUES;
         leaf++) {
        const mdr_vector *vector = &batch->vectors[leaf];
        if (!used_leaf[leaf] || vector->max_rep) continue;
        mdr_buffer_printf(out, "%s%s = ", shown++ ? ", " : " with ",
                          batch->schema->leaves[leaf]->path);
        if (mdr_vector_is_null(vector, row)) {
            mdr_buffer_append_text(out, "NULL");
            continue;
        }
        mdr_value value = mdr_vector_value(vector, row);
        if (!vector->width) value.bytes.size = (size_t)mdr_shown_size(value.bytes);
        const char *quote = vector->type.kind == MDR_TYPE_STRING ? "'" : "";
        mdr_buffer_append_text(out, quote);
        mdr_value_format(out, vector->type, &value);
        mdr_buffer_append_text(out, quote);
    }
}

static mdr_status check_condition(const mdr_constraints *constraints, const condition *rule,
                                  const mdr_batch *batch, mdr_error *err) {
    mdr_buffer rows = {0}, values = {0};
    bool *used_leaf = NULL;
    size_t count;
    mdr_status status;
    MDR_CHECK(mdr_filter_select(rule->filter, batch, true, &rows, &count, err));
    if (!count) goto cleanup;
    MDR_CHECK(
        mdr_allocated(used_leaf = mdr_calloc(batch->schema->leaf_count, sizeof *used_leaf), err));
    mdr_filter_mark_leaves(rule->filter, used_leaf);
    show_values(&values, batch, *(const uint32_t *)rows.data, used_leaf);
    const char *text = mdr_buffer_text(&values);
    MDR_CHECK(mdr_allocated(text, err));
    status = mdr_fail(err, MDR_INVALID, "a row%s breaks the %s of %s: %s", text, rule->label,
                      constraints->table_name, rule->expression);
cleanup:
    mdr_free(used_leaf);
    mdr_buffer_free(&rows);
    mdr_buffer_free(&values);
    return status;
}

static mdr_status check_length(const length_limit *limit, const mdr_batch *batch, mdr_error *err) {
    const mdr_vector *vector = &batch->vectors[limit->leaf->first_leaf];
    for (size_t slot = 0; slot < vector->count; slot++) {
        if (mdr_vector_is_null(vector, slot)) continue;
        mdr_bytes text = mdr_vector_bytes(vector, slot);
        if (text.size <= limit->characters) continue;
        size_t characters = 0;
        for (size_t i = 0; i < text.size; i++) characters += (text.data[i] & 0xc0) != 0x80;
        if (characters > limit->characters)
            return mdr_fail(err, MDR_INVALID,
                            "column \"%s\" takes at most %lu characters, and \"%.*s\" has %zu",
                            limit->leaf->path, limit->characters, MDR_SHOWN(text), characters);
    }
    return MDR_OK;
}

mdr_status mdr_constraints_check(const mdr_constraints *constraints, const mdr_batch *batch,
                                 mdr_error *err) {
    MDR_TRY(mdr_batch_check_not_null(batch, err));
    for (size_t i = 0; i < constraints->conditions.count; i++)
        MDR_TRY(check_condition(constraints, &constraints->conditions.items[i], batch, err));
    for (size_t i = 0; i < constraints->limits.count; i++)
        MDR_TRY(check_length(&constraints->limits.items[i], batch, err));
    return MDR_OK;
}
