#include "storage/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/provider.h"

#define CHUNK_BYTES (256 * MDR_KIB)
#define BLOCK_BYTES (64 * MDR_KIB)
#define POLL_MS 100

typedef struct {
    mdr_scratch *scratch;
    uint64_t size;
    MDR_ARRAY(uint32_t) checksums; /* By block. The last may be short. */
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

static mdr_status read_block(const capture *copy, uint64_t start, uint8_t *data, mdr_error *err) {
    size_t size = (size_t)MDR_MIN(copy->size - start, BLOCK_BYTES);
    MDR_TRY(mdr_scratch_read(copy->scratch, start, data, size, err));
    return mdr_scratch_check(copy->checksums.items[start / BLOCK_BYTES], data, size, err);
}

static mdr_status read_part_of_block(const capture *copy, uint64_t offset, uint8_t *data,
                                     size_t size, mdr_error *err) {
    uint8_t *block = mdr_malloc(BLOCK_BYTES);
    if (!block) return mdr_no_memory(err);
    mdr_status status = read_block(copy, offset - offset % BLOCK_BYTES, block, err);
    if (status == MDR_OK) memcpy(data, block + offset % BLOCK_BYTES, size);
    mdr_free(block);
    return status;
}

static mdr_status read_copy(void *state, void *file, uint64_t offset, void *data, size_t size,
                            size_t *count, mdr_error *err) {
    (void)file;
    const capture *copy = state;
    *count = (size_t)MDR_MIN(size, copy->size - MDR_MIN(offset, copy->size));
    for (size_t done = 0, step; done < *count; done += step, offset += step) {
        uint8_t *next = (uint8_t *)data + done;
        step = (size_t)MDR_MIN(BLOCK_BYTES - offset % BLOCK_BYTES, *count - done);
        MDR_TRY(step == BLOCK_BYTES ? read_block(copy, offset, next, err)
                                    : read_part_of_block(copy, offset, next, step, err));
    }
    return MDR_OK;
}

static void close_copy(void *state, void *file) {
    (void)state, (void)file;
}

static void free_capture(void *state) {
    capture *copy = state;
    if (!copy) return;
    mdr_scratch_close(copy->scratch);
    mdr_free(copy->checksums.items);
    mdr_free(copy);
}

static mdr_status cannot_read(const char *path, mdr_error *err) {
    return mdr_fail(err, MDR_IO, "cannot read %s: %s", strcmp(path, "-") ? path : "standard input",
                    strerror(errno));
}

static mdr_status keep(capture *copy, mdr_bytes bytes, mdr_error *err) {
    for (size_t done = 0, size; done < bytes.size; done += size, copy->size += size) {
        size_t filled = (size_t)(copy->size % BLOCK_BYTES);
        if (!filled && !MDR_ARRAY_PUSH(&copy->checksums, 0)) return mdr_no_memory(err);
        uint32_t *sum = &copy->checksums.items[copy->checksums.count - 1];
        size = MDR_MIN(bytes.size - done, BLOCK_BYTES - filled);
        *sum = mdr_scratch_checksum(*sum, bytes.data + done, size);
    }
    uint64_t offset;
    return mdr_scratch_append(copy->scratch, &bytes, 1, &offset, err);
}

static mdr_status copy_all(capture *copy, mdr_session *session, int descriptor, const char *path,
                           uint8_t *chunk, mdr_error *err) {
    for (;;) {
        MDR_TRY(mdr_session_poll(session, err));
        /* A silent pipe must not put off cancellation. */
        int ready = poll(&(struct pollfd){descriptor, POLLIN}, 1, POLL_MS);
        if (ready == 0 || (ready < 0 && errno == EINTR)) continue;
        ssize_t count = read(descriptor, chunk, CHUNK_BYTES);
        if (count == 0) return MDR_OK;
        if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (count < 0) return cannot_read(path, err);
        MDR_TRY(keep(copy, (mdr_bytes){chunk, (size_t)count}, err));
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
