/* Taking values out of a tree, and writing them as JSON. */
#include "delta/node.h"

#include <inttypes.h>

#include "base/text.h"

void mdr_node_write(mdr_buffer *out, const mdr_node *node) {
    switch (node->kind) {
    case MDR_NODE_NULL: mdr_buffer_append_text(out, "null"); return;
    case MDR_NODE_BOOLEAN: mdr_buffer_append_text(out, node->integer ? "true" : "false"); return;
    case MDR_NODE_INTEGER: mdr_buffer_printf(out, "%" PRId64, node->integer); return;
    case MDR_NODE_NUMBER: mdr_buffer_append(out, node->text.data, node->text.size); return;
    case MDR_NODE_STRING: mdr_append_json_string(out, node->text); return;
    default: break;
    }
    bool is_object = node->kind == MDR_NODE_OBJECT;
    mdr_buffer_append_byte(out, is_object ? '{' : '[');
    MDR_EACH_CHILD(child, node) {
        if (child != node + 1) mdr_buffer_append_byte(out, ',');
        if (is_object) {
            mdr_append_json_string(out, child->key);
            mdr_buffer_append_byte(out, ':');
        }
        mdr_node_write(out, child);
    }
    mdr_buffer_append_byte(out, is_object ? '}' : ']');
}

/* A zero byte would end the copy early, and so change a path or a partition's value. */
static mdr_status copy_text(const char **out, mdr_bytes text, mdr_arena *arena, mdr_error *err) {
    MDR_TRY(mdr_allocated(*out = mdr_arena_copy(arena, text.data, text.size), err));
    if (strlen(*out) == text.size) return MDR_OK;
    return mdr_fail(err, MDR_UNSUPPORTED, "a zero byte follows \"%.200s\" in a name or value",
                    *out);
}

mdr_status mdr_node_copy(const char **out, const mdr_node *node, mdr_arena *arena, mdr_error *err) {
    *out = NULL;
    if (!node || node->kind == MDR_NODE_NULL) return MDR_OK;
    if (node->kind == MDR_NODE_STRING) return copy_text(out, node->text, arena, err);
    mdr_buffer json = {0};
    mdr_node_write(&json, node);
    if (!json.failed) *out = mdr_arena_copy(arena, json.data, json.size);
    mdr_buffer_free(&json);
    return mdr_allocated(*out, err);
}

mdr_status mdr_node_string(const char **out, const mdr_node *object, const char *key,
                           mdr_arena *arena, mdr_error *err) {
    return mdr_node_copy(out, mdr_node_get(object, key, MDR_NODE_STRING), arena, err);
}

mdr_status mdr_node_names(mdr_names *out, const mdr_node *array, mdr_arena *arena, mdr_error *err) {
    *out = (mdr_names){0};
    if (!array || !array->descendants) return MDR_OK;
    const char **items = mdr_arena_alloc(arena, array->descendants, sizeof *items);
    if (!items) return mdr_no_memory(err);
    out->items = items;
    MDR_EACH_CHILD(item, array) {
        if (item->kind != MDR_NODE_STRING)
            return mdr_fail(err, MDR_CORRUPT, "a list of names holds something else");
        MDR_TRY(copy_text(&items[out->count++], item->text, arena, err));
    }
    return MDR_OK;
}

void mdr_names_write(mdr_buffer *out, mdr_names names) {
    mdr_buffer_append_byte(out, '[');
    for (size_t i = 0; i < names.count; i++) mdr_write_text(out, i ? "," : "", names.items[i]);
    mdr_buffer_append_byte(out, ']');
}

mdr_status mdr_node_properties(mdr_properties *out, const mdr_node *object, mdr_properties similar,
                               mdr_arena *arena, mdr_error *err) {
    *out = (mdr_properties){0};
    if (!object || !object->descendants) return MDR_OK;
    mdr_property *items = mdr_arena_alloc(arena, object->descendants, sizeof *items);
    if (!items) return mdr_no_memory(err);
    out->items = items;
    MDR_EACH_CHILD(member, object) {
        mdr_property *item = &items[out->count];
        if (out->count < similar.count) *item = similar.items[out->count];
        if (!item->key || !mdr_bytes_are(member->key, item->key))
            MDR_TRY(copy_text(&item->key, member->key, arena, err));
        if (!item->value || member->kind != MDR_NODE_STRING ||
            !mdr_bytes_are(member->text, item->value))
            MDR_TRY(mdr_node_copy(&item->value, member, arena, err));
        out->count++;
    }
    return MDR_OK;
}

void mdr_properties_write(mdr_buffer *out, mdr_properties properties) {
    mdr_buffer_append_byte(out, '{');
    for (size_t i = 0; i < properties.count; i++) {
        mdr_write_text(out, i ? "," : "", properties.items[i].key);
        mdr_write_text(out, ":", properties.items[i].value);
    }
    mdr_buffer_append_byte(out, '}');
}

void mdr_write_text(mdr_buffer *out, const char *prefix, const char *text) {
    mdr_buffer_append_text(out, prefix);
    if (text)
        mdr_append_json_string(out, mdr_bytes_of(text));
    else
        mdr_buffer_append_text(out, "null");
}
