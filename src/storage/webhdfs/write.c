/* The WebHDFS provider's writing.
 *
 * A file is created with its first piece, and the others are appended. It is visible meanwhile, so
 * whatever must appear whole is written under a hidden name and renamed. A plain rename refuses an
 * existing target, which makes it the put-if-absent. */
#include "base/system.h"
#include "storage/store.h"
#include "storage/webhdfs/webhdfs.h"

typedef struct {
    mdr_hdfs *hdfs;
    char *location; /* Where the bytes go. */
    char *target;   /* What that is renamed to, or NULL. */
    mdr_buffer gathered;
    uint64_t sent;
    bool may_exist, was_appended, is_finished;
    mdr_hdfs_call append;
} output;

static void close_output(void *state, void *handle) {
    output *self = handle;
    if (self->may_exist && !self->is_finished)
        (void)mdr_hdfs_remove(state, self->location, &(mdr_error){0});
    mdr_hdfs_call_free(&self->append);
    mdr_buffer_free(&self->gathered);
    mdr_free(self->location);
    mdr_free(self->target);
    mdr_free(self);
}

static mdr_status open_output(mdr_hdfs *hdfs, const char *location, bool is_hidden, void **out,
                              mdr_error *err) {
    char id[MDR_UUID_SIZE];
    if (is_hidden) MDR_TRY(mdr_uuid(id, err));
    output *self = mdr_calloc(1, sizeof *self);
    if (!self) return mdr_no_memory(err);
    self->hdfs = hdfs;
    int folder_size = (int)(mdr_location_name(location) - location);
    self->location =
        is_hidden ? mdr_format("%.*s.%s.tmp", folder_size, location, id) : mdr_strdup(location);
    if (!self->location || (is_hidden && !(self->target = mdr_strdup(location)))) {
        close_output(hdfs, self);
        return mdr_no_memory(err);
    }
    *out = self;
    return MDR_OK;
}

static mdr_status create(void *state, const char *location, void **out, mdr_error *err) {
    return open_output(state, location, false, out, err);
}

static mdr_status create_replacing(void *state, const char *location, void **out, mdr_error *err) {
    return open_output(state, location, true, out, err);
}

/* The name is new, so all that this can overwrite is an earlier try. */
static mdr_status send_first(output *self, mdr_bytes piece, mdr_error *err) {
    mdr_hdfs_call call = {
        self->hdfs,    "write",           "PUT", self->location, "CREATE&overwrite=true",
        .body = piece, .moves_data = true};
    self->may_exist = true;
    mdr_status status = mdr_hdfs_send(&call, err);
    mdr_hdfs_call_free(&call);
    return status;
}

static mdr_status measure_stored(const output *self, uint64_t least, uint64_t most, uint64_t *size,
                                 mdr_error *err) {
    MDR_TRY(self->hdfs->remote.measure(&self->hdfs->remote, self->location, size, err));
    if (*size >= least && *size <= most) return MDR_OK;
    return mdr_fail(err, MDR_IO, "cannot write %s: HDFS holds other bytes than were sent",
                    self->location);
}

/* After a failure it goes on from what is stored. Should a late try add bytes twice, the file ends
 * up too long, which finishing finds out. */
static mdr_status try_append(void *state, mdr_error *err) {
    output *self = state;
    uint64_t stored = self->sent, end = self->sent + self->gathered.size;
    if (self->append.reply.in_doubt) MDR_TRY(measure_stored(self, self->sent, end, &stored, err));
    if (stored == end) return MDR_OK;
    self->append.body =
        (mdr_bytes){self->gathered.data + (stored - self->sent), (size_t)(end - stored)};
    return mdr_hdfs_send_once(&self->append, err);
}

static mdr_status flush(output *self, mdr_error *err) {
    if (!self->may_exist) {
        MDR_TRY(send_first(self, mdr_buffer_bytes(&self->gathered), err));
    } else {
        mdr_hdfs_call_free(&self->append);
        self->append = (mdr_hdfs_call){self->hdfs,     "write",  "POST",
                                       self->location, "APPEND", .moves_data = true};
        self->was_appended = true;
        MDR_TRY(mdr_http_retry(self->hdfs->remote.http, try_append, self, &self->append.reply,
                               false, err));
    }
    self->sent += self->gathered.size;
    mdr_buffer_clear(&self->gathered);
    return MDR_OK;
}

static mdr_status write_bytes(void *state, void *handle, const void *data, size_t size,
                              mdr_error *err) {
    const mdr_hdfs *hdfs = state;
    output *self = handle;
    for (size_t done = 0, taken; done < size; done += taken) {
        taken = MDR_MIN(size - done, hdfs->remote.piece_bytes - self->gathered.size);
        if (!taken) MDR_TRY(flush(self, err));
        mdr_buffer_append(&self->gathered, (const uint8_t *)data + done, taken);
        MDR_TRY(mdr_buffer_status(&self->gathered, err));
    }
    return MDR_OK;
}

/* A refusal may mean that the target exists, or that an earlier try has already moved the file. */
static mdr_status explain_refusal(output *self, mdr_error *err) {
    mdr_storage_entry entry = MDR_STORAGE_ENTRY_INIT;
    mdr_status source = mdr_hdfs_stat(self->hdfs, self->location, &entry, err);
    if (source != MDR_OK && source != MDR_NOT_FOUND) return source;
    MDR_TRY(mdr_hdfs_stat(self->hdfs, self->target, &entry, err));
    if (source == MDR_NOT_FOUND && entry.size == self->sent) return MDR_OK;
    return mdr_fail(err, MDR_EXISTS, "%s already exists", self->target);
}

static mdr_status publish(output *self, bool replaces, bool *in_doubt, mdr_error *err) {
    const char *path;
    MDR_TRY(mdr_remote_path(&path, &self->hdfs->remote, self->target, err));
    mdr_hdfs_call call = {self->hdfs,
                          "rename",
                          "PUT",
                          self->location,
                          replaces ? "RENAME&renameoptions=OVERWRITE" : "RENAME",
                          {"destination", path - 1}, /* With its slash. */
                          .expects_json = !replaces};
    mdr_status status = mdr_hdfs_send(&call, err);
    bool is_refused =
        status == MDR_OK && !replaces &&
        !json_object_get_boolean(mdr_json_member(call.json, "boolean", json_type_boolean));
    *in_doubt = call.reply.in_doubt || call.reply.code / 100 == 2 || status == MDR_NOT_FOUND;
    mdr_hdfs_call_free(&call);
    return is_refused || status == MDR_NOT_FOUND ? explain_refusal(self, err) : status;
}

static mdr_status finish(void *state, void *handle, uint64_t *size, mdr_properties *metadata,
                         mdr_error *err) {
    (void)state;
    output *self = handle;
    MDR_TRY(flush(self, err));
    *size = self->sent;
    *metadata = (mdr_properties){0};
    if (self->was_appended) MDR_TRY(measure_stored(self, self->sent, self->sent, size, err));
    if (self->target) MDR_TRY(publish(self, true, &(bool){false}, err));
    self->is_finished = true;
    return MDR_OK;
}

static mdr_status put_whole(mdr_hdfs *hdfs, const char *location, mdr_bytes data, bool replaces,
                            bool *in_doubt, mdr_error *err) {
    void *handle;
    MDR_TRY(open_output(hdfs, location, true, &handle, err));
    output *self = handle;
    self->sent = data.size;
    mdr_status status = send_first(self, data, err);
    if (status == MDR_OK) status = publish(self, replaces, in_doubt, err);
    self->is_finished = status == MDR_OK;
    close_output(hdfs, self);
    return status;
}

static mdr_status put(void *state, const char *location, const void *data, size_t size,
                      mdr_error *err) {
    return put_whole(state, location, (mdr_bytes){data, size}, true, &(bool){false}, err);
}

static mdr_status put_if_absent(void *state, const char *location, const void *data, size_t size,
                                mdr_error *err) {
    bool in_doubt = false;
    mdr_status status = put_whole(state, location, (mdr_bytes){data, size}, false, &in_doubt, err);
    return mdr_remote_put_outcome(status, in_doubt, err);
}

void mdr_hdfs_provide_writing(mdr_storage_provider *provider) {
    provider->create = create;
    provider->create_replacing = create_replacing;
    provider->write = write_bytes;
    provider->finish = finish;
    provider->close_output = close_output;
    provider->put = put;
    provider->put_if_absent = put_if_absent;
}
