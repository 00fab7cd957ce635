/* A snapshot forgets a removed file after a week, vacuumed or not, so the commits are read too. */
#include "table/unlogged.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/parallel.h"
#include "base/text.h"
#include "delta/path.h"
#include "source/spark_log.h"
#include "table/writer.h"

#define DAY_MS ((int64_t)24 * 60 * 60 * 1000)

typedef struct {
    const mdr_snapshot *snapshot;
    mdr_store *store;
    mdr_map candidates;    /* From location to position in the listing. Read-only once made. */
    atomic_bool *is_known; /* By position. */
    int64_t oldest_version, oldest_modified_ms;
    int64_t oldest_committed_ms; /* Set by that version's job. */
} log_search;

static mdr_status mark_known(log_search *search, const char *path, mdr_error *err) {
    char *location;
    mdr_status status = mdr_log_path_resolve(&location, search->snapshot->root, path, err);
    if (status != MDR_OK) return status == MDR_UNSUPPORTED ? MDR_OK : status;
    size_t position = mdr_map_get(&search->candidates, mdr_bytes_of(location));
    if (position != MDR_NONE) search->is_known[position] = true;
    mdr_free(location);
    return MDR_OK;
}

static mdr_status read_action(log_search *search, mdr_bytes line, bool is_oldest, mdr_error *err) {
    json_object *action;
    MDR_TRY(mdr_json_parse(&action, line, err));
    const char *path = mdr_json_string(mdr_json_member(action, "add", json_type_object), "path");
    if (!path) path = mdr_json_string(mdr_json_member(action, "remove", json_type_object), "path");
    if (is_oldest)
        mdr_json_int64(mdr_json_member(action, "commitInfo", json_type_object), "timestamp",
                       &search->oldest_committed_ms);
    mdr_status status = path ? mark_known(search, path, err) : MDR_OK;
    json_object_put(action);
    return status;
}

static mdr_status read_commit(void *state, size_t index, size_t worker, mdr_error *err) {
    (void)worker;
    log_search *search = state;
    char *location = mdr_format("%s/_delta_log/%020" PRId64 ".json", search->snapshot->root,
                                search->oldest_version + (int64_t)index);
    if (!location) return mdr_no_memory(err);
    mdr_buffer content = {0};
    mdr_status status;
    MDR_CHECK(mdr_session_poll(search->snapshot->session, err));
    MDR_CHECK(mdr_store_get(search->store, location, &content, err));
    const char *line = mdr_buffer_text(&content);
    MDR_CHECK(mdr_allocated(line, err));
    for (size_t size; *(line += strspn(line, " \t\r\n")); line += size) {
        size = strcspn(line, "\n");
        status = read_action(search, (mdr_bytes){(const uint8_t *)line, size}, index == 0, err);
        MDR_CHECK(mdr_wrap(err, status, "%s", location));
    }
cleanup:
    mdr_buffer_free(&content);
    mdr_free(location);
    return status;
}

static mdr_status note_commit(void *state, const mdr_entry *entry, mdr_error *err) {
    (void)err;
    log_search *search = state;
    enum { DIGITS = 20 };
    if (strspn(entry->name, "0123456789") != DIGITS || strcmp(entry->name + DIGITS, ".json") != 0)
        return MDR_OK;
    int64_t version = strtoll(entry->name, NULL, 10);
    if (version >= search->oldest_version) return MDR_OK;
    search->oldest_version = version;
    search->oldest_modified_ms = entry->modified_ms;
    return MDR_OK;
}

/* *horizon_ms is the time up to which the log may have forgotten files. */
static mdr_status search_commits(int64_t *horizon_ms, log_search *search, mdr_arena *arena,
                                 mdr_error *err) {
    int64_t end = search->snapshot->version + 1;
    const char *folder = mdr_arena_format(arena, "%s/_delta_log", search->snapshot->root);
    if (!folder) return mdr_no_memory(err);
    search->oldest_version = end;
    MDR_TRY(mdr_store_list(search->store, folder, NULL, note_commit, search, err));
    MDR_TRY(mdr_parallel(mdr_store_request_threads(search->store),
                         (size_t)(end - search->oldest_version), read_commit, search, err));
    /* Copying a table gives its files new times, in no useful order. */
    bool was_copied = search->oldest_modified_ms - DAY_MS > search->oldest_committed_ms;
    if (search->oldest_version == end)
        *horizon_ms = INT64_MAX;
    else if (search->oldest_version > 0)
        *horizon_ms = search->oldest_modified_ms + (was_copied ? DAY_MS : 0);
    return MDR_OK;
}

static mdr_status mark_known_files(int64_t *horizon_ms, log_search *search,
                                   const mdr_listing *listing, mdr_arena *arena, mdr_error *err) {
    for (size_t i = 0; i < listing->file_count; i++) {
        const char *location = listing->files[i].location, *name = mdr_location_name(location);
        search->is_known[i] =
            mdr_is_our_file_name(name) || mdr_starts_with(name, "deletion_vector_");
        if (!search->is_known[i] && !mdr_map_put(&search->candidates, mdr_bytes_of(location), i))
            return mdr_no_memory(err);
    }
    for (size_t i = 0; i < search->snapshot->file_count; i++)
        MDR_TRY(mark_known(search, search->snapshot->files[i].path, err));
    for (size_t i = 0; i < listing->file_count; i++)
        if (!search->is_known[i]) return search_commits(horizon_ms, search, arena, err);
    return MDR_OK;
}

mdr_status mdr_list_unlogged(mdr_listing *out, const mdr_snapshot *snapshot, mdr_arena *arena,
                             mdr_error *err) {
    log_search search = {snapshot, mdr_store_plain(snapshot->store)};
    MDR_TRY(mdr_walk(out, search.store, snapshot->root, arena, err));
    search.is_known = mdr_arena_alloc(arena, out->file_count + 1, sizeof *search.is_known);
    mdr_source_file *kept = mdr_arena_alloc(arena, out->file_count + 1, sizeof *kept);
    if (!search.is_known || !kept) return mdr_no_memory(err);
    int64_t horizon_ms = INT64_MIN;
    mdr_status status = mark_known_files(&horizon_ms, &search, out, arena, err);
    mdr_map_free(&search.candidates);
    MDR_TRY(status);

    size_t count = 0, doubtful_count = 0;
    const char *doubtful = NULL;
    for (size_t i = 0; i < out->file_count; i++) {
        if (search.is_known[i]) continue;
        if (out->files[i].modified_ms > horizon_ms)
            kept[count++] = out->files[i];
        else if (doubtful_count++ == 0)
            doubtful = out->files[i].location;
    }
    if (doubtful)
        mdr_session_warn(snapshot->session,
                         "left out %s and %zu more, which are older than the log and may hold "
                         "deleted rows; if they are new, move them out and append them",
                         doubtful, doubtful_count - 1);
    out->files = kept;
    out->file_count = count;
    return mdr_listing_keep_committed(out, search.store, arena, err);
}
