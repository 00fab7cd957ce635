#include "storage/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/provider.h"

#define CHUNK_BYTES (256 * MDR_KIB)
#define POLL_MS 100

typedef struct {
    mdr_scratch *scratch;
    uint64_t size;
} capture;

bool mdr_is_pipe(const char *path) {
    struct stat info;
    return strcmp(path, "-") == 0 ||
           (stat(path, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode)));
}

static mdr_status open_copy(void *state, const char *location, mdr_properties metadata,
                            uint64_t *size, void **file, mdr_error *err) {
    (void)location, (void)metadata, (void)err;
    *size = ((capture *)state)->size;
    *file = state;
    return MDR_OK;
}

static mdr_status read_copy(void *state, void *file, uint64_t offset, void *data, size_t size,
                            size_t *count, mdr_error *err) {
    (void)file;
    *count = size;
    return mdr_scratch_read(((capture *)state)->scratch, offset, data, size, err);
}

static void close_copy(void *state, void *file) {
    (void)state, (void)file;
}

static void free_capture(void *state) {
    if (state) mdr_scratch_close(((capture *)state)->scratch);
    mdr_free(state);
}

static mdr_status cannot_read(const char *path, mdr_error *err) {
    return mdr_fail(err, MDR_IO, "cannot read %s: %s", strcmp(path, "-") ? path : "standard input",
                    strerror(errno));
}

static mdr_status copy_all(capture *copy, mdr_session *session, int descriptor, const char *path,
                           uint8_t *chunk, mdr_error *err) {
    for (;;) {
        MDR_TRY(mdr_session_poll(session, err));
        /* A silent pipe must not put off cancellation. */
        if (poll(&(struct pollfd){descriptor, POLLIN}, 1, POLL_MS) == 0) continue;
        ssize_t count = read(descriptor, chunk, CHUNK_BYTES);
        if (count == 0) return MDR_OK;
        if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (count < 0) return cannot_read(path, err);
        uint64_t offset;
        MDR_TRY(
            mdr_scratch_append(copy->scratch, &(mdr_bytes){chunk, (size_t)count}, 1, &offset, err));
        copy->size += (uint64_t)count;
    }
}

mdr_status mdr_pipe_capture(mdr_store **out, uint64_t *size, mdr_store *store, const char *path,
                            mdr_error *err) {
    *out = NULL;
    bool is_standard = strcmp(path, "-") == 0;
    int descriptor = is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return cannot_read(path, err);
    capture *copy = mdr_calloc(1, sizeof *copy);
    uint8_t *chunk = mdr_malloc(CHUNK_BYTES);
    mdr_status status;
    MDR_CHECK(mdr_allocated(copy && chunk, err));
    MDR_CHECK(mdr_scratch_open(&copy->scratch, store, err));
    MDR_CHECK(copy_all(copy, store->session, descriptor, path, chunk, err));
    MDR_CHECK(mdr_allocated(*out = mdr_calloc(1, sizeof **out), err));
    atomic_init(&(*out)->references, 1);
    (*out)->session = mdr_session_retain(store->session);
    (*out)->provider = (mdr_storage_provider){.struct_size = sizeof(mdr_storage_provider),
                                              .state = copy,
                                              .close = free_capture,
                                              .open = open_copy,
                                              .read = read_copy,
                                              .close_file = close_copy};
    *size = copy->size;
    copy = NULL;
cleanup:
    if (!is_standard) close(descriptor);
    free_capture(copy);
    mdr_free(chunk);
    return status;
}
