/* Decides what stored statistics prove. Anything doubtful becomes unknown. */
#include <math.h>

#include "base/text.h"
#include "parquet/page.h"
#include "parquet/read/convert.h"

/* Its first versions compared decimals as unsigned bytes, and miscounted nested nulls. */
static bool is_from_early_parquet_cpp(const mdr_parquet_file *file) {
    return mdr_starts_with(file->footer->created_by, "parquet-cpp version 1.");
}

static bool order_is_known(const mdr_parquet_file *file, const mdr_parquet_column *column,
                           mdr_type type, bool deprecated) {
    if (type.kind == MDR_TYPE_INTERVAL || type.kind == MDR_TYPE_VOID) return false;
    if (column->form == MDR_STORED_INT96)
        return !deprecated && column->order == MDR_ORDER_INT96_TIMESTAMP;
    if (deprecated || column->order == MDR_ORDER_NONE) /* Only a signed order is certain. */
        return column->physical < MDR_PHYSICAL_BYTE_ARRAY && column->form != MDR_STORED_UNSIGNED;
    if (column->form == MDR_STORED_BIG_ENDIAN && is_from_early_parquet_cpp(file)) return false;
    return column->order == MDR_ORDER_TYPE ||
           (column->order == MDR_ORDER_IEEE_TOTAL && mdr_type_is_real(type));
}

static bool read_bound(mdr_value *value, const mdr_parquet_column *column, mdr_type type,
                       mdr_bytes stored) {
    if (!stored.data) return false;
    if (mdr_type_is_bytes(type)) {
        value->bytes = stored;
        return true;
    }
    if (column->width ? stored.size != column->width : !stored.size) return false;
    mdr_int128 place = 0;
    if (mdr_stored_convert(column, type, &place, stored.data, stored.size, 1, NULL) != MDR_OK)
        return false;
    mdr_vector one = {
        .type = type, .width = (uint8_t)mdr_type_width(type), .values = {(uint8_t *)&place}};
    *value = mdr_vector_value(&one, 0);
    if (column->hybrid_calendar && mdr_calendars_differ(type, (int64_t)value->integer))
        return false;
    return type.kind != MDR_TYPE_BOOLEAN || value->integer <= 1;
}

static void judge_range(mdr_bounds *bounds, const mdr_parquet_file *file, size_t leaf,
                        const mdr_parquet_statistics *stored) {
    const mdr_parquet_column *column = &file->footer->columns[leaf];
    mdr_type type = file->schema->leaves[leaf]->type;
    bounds->no_nan = !mdr_type_is_real(type) || stored->nan_count == 0;
    if (!order_is_known(file, column, type, stored->deprecated)) return;
    bool has_min = read_bound(&bounds->min, column, type, stored->min);
    bool has_max = read_bound(&bounds->max, column, type, stored->max);
    if (has_min && has_max && mdr_value_compare(type, &bounds->min, &bounds->max) > 0) return;
    if (mdr_type_is_real(type)) {
        if (!has_min || !has_max || isnan(bounds->min.real) || isnan(bounds->max.real)) return;
        /* Until it began to count them, parquet-mr let a NaN show in the bounds. Writers that
         * only borrow its name, as "parquet-mr compatible Photon" does, make no such promise. */
        bounds->no_nan |= stored->nan_count < 0 && !stored->deprecated &&
                          column->order == MDR_ORDER_TYPE && type.kind != MDR_TYPE_FLOAT16 &&
                          mdr_starts_with(file->footer->created_by, "parquet-mr version ");
    }
    bounds->has_min = has_min;
    bounds->has_max = has_max;
}

static mdr_bounds judge(const mdr_parquet_file *file, size_t leaf,
                        const mdr_parquet_statistics *stored, uint64_t slot_count) {
    const mdr_field *field = file->schema->leaves[leaf];
    mdr_bounds bounds = {0};
    judge_range(&bounds, file, leaf, stored);
    int64_t nulls = field->parent && is_from_early_parquet_cpp(file) ? -1 : stored->null_count;
    if (!file->footer->columns[leaf].max_def || !slot_count) nulls = 0;
    if (nulls < 0 || (uint64_t)nulls > slot_count) return bounds;
    bool all_null = (uint64_t)nulls == slot_count;
    if (all_null && slot_count && (stored->min.size || stored->max.size)) return (mdr_bounds){0};
    if (all_null) bounds = (mdr_bounds){.all_null = true, .no_nan = true};
    bounds.has_null_count = true;
    bounds.null_count = (uint64_t)nulls;
    bounds.no_nulls = nulls == 0;
    return bounds;
}

mdr_bounds mdr_parquet_chunk_bounds(const mdr_parquet_file *file, size_t group, size_t leaf) {
    const mdr_parquet_chunk *chunk = mdr_parquet_chunk_at(file, group, leaf);
    return judge(file, leaf, &chunk->statistics, chunk->value_count);
}

mdr_bounds mdr_parquet_file_bounds(const mdr_parquet_file *file, size_t leaf) {
    mdr_type type = file->schema->leaves[leaf]->type;
    mdr_bounds all = {.no_nan = true, .no_nulls = true, .all_null = true, .has_null_count = true};
    for (size_t group = 0; group < file->group_count; group++) {
        mdr_bounds next = mdr_parquet_chunk_bounds(file, group, leaf);
        all.no_nan &= next.no_nan;
        all.no_nulls &= next.no_nulls;
        all.has_null_count &= next.has_null_count;
        all.null_count += next.null_count;
        if (next.all_null) continue;
        bool is_first = all.all_null;
        all.all_null = false;
        all.has_min = next.has_min && (is_first || all.has_min);
        all.has_max = next.has_max && (is_first || all.has_max);
        if (all.has_min && (is_first || mdr_value_compare(type, &next.min, &all.min) < 0))
            all.min = next.min;
        if (all.has_max && (is_first || mdr_value_compare(type, &next.max, &all.max) > 0))
            all.max = next.max;
    }
    return all;
}

mdr_status mdr_parquet_page_bounds(const mdr_parquet_file *file, size_t group, size_t leaf,
                                   mdr_arena *arena, mdr_page_bounds **pages, size_t *count,
                                   mdr_error *err) {
    *pages = NULL;
    *count = 0;
    mdr_file_span span = mdr_parquet_chunk_at(file, group, leaf)->column_index;
    if (!span.size) return MDR_OK;
    mdr_page_location *locations;
    mdr_page_statistics *stored;
    size_t location_count, stored_count;
    mdr_bytes bytes;
    MDR_TRY(mdr_parquet_read_index(file, span, arena, &bytes, err));
    MDR_TRY(mdr_parquet_page_locations(file, group, leaf, arena, &locations, &location_count, err));
    mdr_status status = mdr_column_index_parse(&stored, &stored_count, bytes, arena, NULL);
    if (status != MDR_OK || !location_count || stored_count != location_count)
        return mdr_allocated(status != MDR_NOMEM, err);
    if (!(*pages = mdr_arena_alloc(arena, stored_count, sizeof **pages))) return mdr_no_memory(err);

    const mdr_row_group *rows = &file->groups[group];
    bool is_repeated = file->schema->leaves[leaf]->rep_level > 0;
    for (size_t i = 0; i < stored_count; i++) {
        uint64_t first = locations[i].first_row;
        uint64_t end = i + 1 < stored_count ? locations[i + 1].first_row : rows->row_count;
        if (first == end) continue;
        /* Some writers flag any page without bounds as all null, so only the count is believed. */
        mdr_parquet_statistics *statistics = &stored[i].statistics;
        if (stored[i].all_null) statistics->min = statistics->max = (mdr_bytes){0};
        (*pages)[(*count)++] = (mdr_page_bounds){
            {rows->first_row + first, end - first},
            judge(file, leaf, statistics, is_repeated ? UINT64_MAX : end - first)};
    }
    return MDR_OK;
}
