#include "table/unlogged.h"

#include "base/text.h"
#include "delta/listing.h"
#include "source/spark_log.h"
#include "table/history.h"
#include "table/reader.h"
#include "table/writer.h"

#define DAY_MS ((int64_t)24 * 60 * 60 * 1000)

typedef struct {
    const mdr_snapshot *snapshot;
    mdr_store *store;
    mdr_map candidates; /* From location to position in the listing. */
    bool *is_known;     /* By position. */
} log_search;

static mdr_status mark_known(void *state, const mdr_data_file *file, mdr_error *err) {
    log_search *search = state;
    char *location;
    mdr_status status = mdr_table_file_location(&location, search->snapshot, file, err);
    if (status != MDR_OK) return status == MDR_UNSUPPORTED ? MDR_OK : status;
    size_t position = mdr_map_get(&search->candidates, mdr_bytes_of(location));
    if (position != MDR_NONE) search->is_known[position] = true;
    mdr_free(location);
    return MDR_OK;
}

/* The time up to which the log may have forgotten removed files. */
static mdr_status find_horizon(int64_t *horizon_ms, const log_search *search, mdr_arena *arena,
                               mdr_error *err) {
    const mdr_snapshot *snapshot = search->snapshot;
    mdr_log_listing log = {0};
    mdr_status status = mdr_log_list(&log, search->store, snapshot->root, 0, err);
    mdr_log_file oldest = log.commits.count ? log.commits.items[0] : (mdr_log_file){-1};
    mdr_log_listing_free(&log);
    if (status != MDR_OK || oldest.version == 0) return status;
    *horizon_ms = INT64_MAX;
    if (oldest.version < 0) return MDR_OK;

    mdr_table table = {snapshot->session, search->store, (char *)snapshot->root,
                       (char *)snapshot->name};
    mdr_history_entry *history;
    size_t count;
    MDR_TRY(mdr_history_read(&history, &count, &table, 0, arena, err));
    /* Copying a table gives its files new times, in no useful order. */
    bool was_copied = !count || oldest.modified_ms - DAY_MS > history[count - 1].timestamp_ms;
    *horizon_ms = oldest.modified_ms + (was_copied ? DAY_MS : 0);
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
        MDR_TRY(mark_known(search, &search->snapshot->files[i], err));
    if (!memchr(search->is_known, false, listing->file_count)) return MDR_OK;
    MDR_TRY(mdr_history_visit_retired(search->snapshot, mark_known, search, err));
    return find_horizon(horizon_ms, search, arena, err);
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
