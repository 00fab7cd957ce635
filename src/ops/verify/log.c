#include "delta/log.h"
#include "delta/commit_reader.h"
#include "delta/listing.h"
#include "delta/path.h"
#include "ops/verify/checks.h"
#include "table/revision.h"

static mdr_status accept_action(void *state, const mdr_node *action, mdr_error *err) {
    (void)state, (void)action, (void)err;
    return MDR_OK;
}

/* A clean-up of the log takes the oldest commits first, so one that is missing is a fault only
 * while an older one is still there. */
static mdr_status read_commits(mdr_findings *findings, const mdr_snapshot *snapshot,
                               const mdr_log_listing *listing, mdr_error *err) {
    mdr_store *store = mdr_store_plain(snapshot->store);
    for (size_t i = 0; i < listing->commits.count; i++) {
        const mdr_log_file *commit = &listing->commits.items[i];
        if (commit->version > snapshot->version) break;
        MDR_TRY(mdr_session_poll(snapshot->session, err));
        mdr_status status = mdr_commit_visit(store, snapshot->root, commit->version, commit->size,
                                             accept_action, NULL, err);
        if (status == MDR_NOT_FOUND) continue;
        MDR_TRY(mdr_findings_note(findings, "log", status, err));
        bool is_last = i + 1 == listing->commits.count || commit->version == snapshot->version;
        if (!is_last && commit[1].version != commit->version + 1)
            MDR_TRY(mdr_findings_add(findings, "log", err,
                                     "the log has a gap: " MDR_COMMIT_FORMAT " is missing",
                                     snapshot->root, commit->version + 1));
    }
    return MDR_OK;
}

/* Sets *stranger to a file of `files` that `others` lack, if there is one. */
static mdr_status find_stranger(const mdr_data_file **stranger, const mdr_file_array *files,
                                const mdr_file_array *others, mdr_error *err) {
    mdr_map known = {0};
    mdr_buffer identity = {0};
    bool has_room = true;
    for (size_t i = 0; has_room && i < others->count; i++) {
        mdr_file_identity(&identity, &others->items[i]);
        has_room = !identity.failed && mdr_map_put(&known, mdr_buffer_bytes(&identity), i);
    }
    for (size_t i = 0; has_room && !*stranger && i < files->count; i++) {
        mdr_file_identity(&identity, &files->items[i]);
        has_room = !identity.failed;
        if (has_room && mdr_map_get(&known, mdr_buffer_bytes(&identity)) == MDR_NONE)
            *stranger = &files->items[i];
    }
    mdr_buffer_free(&identity);
    mdr_map_free(&known);
    return mdr_allocated(has_room, err);
}

/* Replays the commits after `first`, a checkpoint's version or -1, without later checkpoints. */
static mdr_status compare_with_replay(const mdr_snapshot *snapshot, int64_t first, int64_t newest,
                                      mdr_error *err) {
    mdr_store *store = mdr_store_plain(snapshot->store);
    mdr_log_state base = {.version = -1}, replayed = {0};
    const mdr_data_file *lost = NULL, *extra = NULL;
    mdr_status status;
    if (first >= 0)
        MDR_CHECK(mdr_log_load(&base, store, snapshot->root, snapshot->name, first, err));
    MDR_CHECK(mdr_log_advance(&replayed, &base, store, snapshot->root, snapshot->version, err));
    MDR_CHECK(find_stranger(&lost, &replayed.files, &snapshot->log->files, err));
    MDR_CHECK(find_stranger(&extra, &snapshot->log->files, &replayed.files, err));
    if (lost || extra)
        status =
            mdr_fail(err, MDR_CORRUPT,
                     "the checkpoint of version %" PRId64 " %s %s, unlike the commits before it",
                     newest, lost ? "lacks" : "holds", (lost ? lost : extra)->path);
cleanup:
    mdr_log_free(&replayed);
    mdr_log_free(&base);
    return status;
}

static mdr_status check_checkpoint(const mdr_snapshot *snapshot, const mdr_log_listing *listing,
                                   mdr_error *err) {
    const mdr_log_file *newest = mdr_log_find_checkpoint(listing, snapshot->version);
    if (!newest || !listing->commits.count) return MDR_OK;
    int64_t oldest_commit = listing->commits.items[0].version, first = newest->version;
    if (oldest_commit == 0) first = -1;
    for (const mdr_log_file *older; (older = mdr_log_find_checkpoint(listing, first - 1)) &&
                                    older->version + 1 >= oldest_commit;)
        first = older->version;
    if (first == newest->version) return MDR_OK;
    return compare_with_replay(snapshot, first, newest->version, err);
}

/* With another spelling or deletion vector, one file can be live twice and repeat its rows. */
static mdr_status find_repeats(mdr_findings *findings, const mdr_snapshot *snapshot,
                               mdr_error *err) {
    mdr_map seen = {0};
    mdr_status status = MDR_OK;
    for (size_t i = 0; status == MDR_OK && i < snapshot->file_count; i++) {
        char *location;
        status = mdr_log_path_resolve(&location, snapshot->root, snapshot->files[i].path, err);
        if (status == MDR_CORRUPT) status = MDR_OK; /* The check of the file tells of it. */
        if (!location) continue;
        if (mdr_map_get(&seen, mdr_bytes_of(location)) != MDR_NONE)
            status = mdr_findings_add(findings, "log", err,
                                      "%s is live twice, so its rows are read twice", location);
        else
            status = mdr_allocated(mdr_map_put(&seen, mdr_bytes_of(location), i), err);
        mdr_free(location);
    }
    mdr_map_free(&seen);
    return status;
}

/* A dropped index column or a newer format stops writes, but is no damage. */
static mdr_status check_revision(const mdr_snapshot *snapshot, mdr_error *err) {
    mdr_revision revision;
    mdr_status status = mdr_revision_current(&revision, snapshot, err);
    return status == MDR_INVALID || status == MDR_UNSUPPORTED ? MDR_OK : status;
}

mdr_status mdr_verify_log(mdr_findings *findings, const mdr_snapshot *snapshot, mdr_error *err) {
    mdr_log_listing listing = {0};
    mdr_status status;
    MDR_CHECK(mdr_log_list(&listing, mdr_store_plain(snapshot->store), snapshot->root, 0, err));
    MDR_CHECK(read_commits(findings, snapshot, &listing, err));
    if (!findings->faults.count)
        MDR_CHECK(
            mdr_findings_note(findings, "log", check_checkpoint(snapshot, &listing, err), err));
    MDR_CHECK(mdr_findings_note(findings, "log", check_revision(snapshot, err), err));
    status = find_repeats(findings, snapshot, err);
cleanup:
    mdr_log_listing_free(&listing);
    return status;
}
