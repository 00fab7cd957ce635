#include "ops/convert/qbeast.h"

#include "base/json.h"
#include "base/text.h"

static mdr_status read_revision(mdr_layout_options *layout, const json_object *revision,
                                mdr_arena *arena, mdr_error *err) {
    json_object *transformers = mdr_json_member(revision, "columnTransformers", json_type_array);
    size_t count = transformers ? json_object_array_length(transformers) : 0;
    if (count == 0) return mdr_fail(err, MDR_CORRUPT, "it has no columns");
    const char **columns = mdr_arena_alloc(arena, count, sizeof *columns);
    if (!columns) return mdr_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const char *name =
            mdr_json_string(json_object_array_get_idx(transformers, i), "columnName");
        if (!name) return mdr_fail(err, MDR_CORRUPT, "a column has no name");
        MDR_TRY(mdr_allocated(columns[i] = mdr_arena_strdup(arena, name), err));
    }
    layout->columns = columns;
    layout->column_count = count;
    int64_t cube_size;
    if (!layout->cube_size && mdr_json_int64(revision, "desiredCubeSize", &cube_size) &&
        cube_size > 0)
        layout->cube_size = (uint64_t)cube_size;
    return MDR_OK;
}

mdr_status mdr_qbeast_layout(mdr_layout_options *layout, const mdr_snapshot *snapshot,
                             mdr_arena *arena, mdr_error *err) {
    const char *id = mdr_properties_get(snapshot->configuration, "qbeast.lastRevisionID");
    if (!id) return MDR_OK;
    const char *key = mdr_arena_format(arena, "qbeast.revision.%s", id);
    if (!key) return mdr_no_memory(err);
    const char *text = mdr_properties_get(snapshot->configuration, key);
    json_object *revision = NULL;
    mdr_status status = text ? mdr_json_parse(&revision, mdr_bytes_of(text), err)
                             : mdr_fail(err, MDR_CORRUPT, "it is missing");
    if (status == MDR_OK) status = read_revision(layout, revision, arena, err);
    json_object_put(revision);
    return mdr_wrap(err, status, "give --columns, since %s of %s is unreadable", key,
                    snapshot->name);
}
