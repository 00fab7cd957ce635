/* The operations on covering indexes. */
#include "binding.h"

static void collect_pattern(void *call, const char *pattern) {
    static const bind_field fields[] = {{"pattern", BIND_TEXT}, {0}};
    bind_collect(call, &pattern, fields, NULL);
}

static PyObject *result_of(bind_call *call, const mdr_index_result *result) {
    static const bind_field fields[] = {
        FIELD(mdr_index_result, write),           FIELD(mdr_index_result, sources_added),
        FIELD(mdr_index_result, sources_removed), FIELD(mdr_index_result, sources_skipped),
        FIELD(mdr_index_result, sources_total),   {0},
    };
    return bind_with_items(bind_record(result, fields), "patterns", call);
}

static PyObject *create_index(bind_call *call) {
    static const bind_field option_fields[] = {
        FIELD(mdr_index_create_options, source),
        FIELD_TEXTS(mdr_index_create_options, include, include_count),
        FIELD_TEXTS(mdr_index_create_options, exclude, exclude_count),
        {"min_age", BIND_DURATION, offsetof(mdr_index_create_options, min_age_ms)},
        FIELD(mdr_index_create_options, skip_bad_files),
        FIELD(mdr_index_create_options, dry_run),
        {0},
    };
    mdr_input input;
    mdr_layout_options layout;
    mdr_index_create_options options = MDR_INDEX_CREATE_OPTIONS_INIT;
    mdr_index_result result = MDR_INDEX_RESULT_INIT;
    options.input = &input;
    options.layout = &layout;
    options.listed = collect_pattern;
    options.listed_state = call;
    if (!bind_read_input(call, &input) || !bind_read_layout(call, &layout) ||
        !bind_read(call, &options, option_fields) ||
        !BIND_RUN(call,
                  mdr_index_create(call->session, call->location, &options, &result, &call->err)))
        return NULL;
    return result_of(call, &result);
}

static PyObject *refresh(bind_call *call) {
    static const bind_field option_fields[] = {
        {"pattern", BIND_TEXTS, offsetof(mdr_index_refresh_options, patterns),
         offsetof(mdr_index_refresh_options, pattern_count), .nonzero = true},
        FIELD(mdr_index_refresh_options, mode),
        FIELD_TEXTS(mdr_index_refresh_options, exclude, exclude_count),
        FIELD(mdr_index_refresh_options, skip_bad_files),
        FIELD(mdr_index_refresh_options, dry_run),
        {0},
    };
    mdr_input input;
    mdr_index_refresh_options options = MDR_INDEX_REFRESH_OPTIONS_INIT;
    mdr_index_result result = MDR_INDEX_RESULT_INIT;
    options.input = &input;
    options.listed = collect_pattern;
    options.listed_state = call;
    if (!bind_read_input(call, &input) || !bind_read(call, &options, option_fields) ||
        !BIND_RUN(call, mdr_index_refresh(call->table, &options, &result, &call->err)))
        return NULL;
    return result_of(call, &result);
}

const bind_operation bind_index_operations[] = {
    {"create_index", create_index},
    {"refresh", refresh, .opens_table = true},
    {0},
};
