#include "memory_files.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum { MAX_FILES = 256, MAX_LOCATION_BYTES = 256 };

typedef struct {
    char location[MAX_LOCATION_BYTES];
    mdr_bytes content;
    mdr_buffer written;
    bool exists; /* Not before it is finished, nor after it is removed. */
} memory_file;

static memory_file files[MAX_FILES];
static size_t file_count, kept_count;

static memory_file *add(mdr_bytes location, mdr_bytes content) {
    if (file_count == MAX_FILES) return NULL;
    memory_file *file = &files[file_count++];
    *file = (memory_file){.content = content, .exists = true};
    snprintf(file->location, sizeof file->location, "%.*s", (int)location.size,
             (const char *)location.data);
    return file;
}

void memory_files_add(const char *location, mdr_bytes content) {
    add(mdr_bytes_of(location), content);
}

static const uint8_t *find_heading(const uint8_t *at, const uint8_t *end) {
    for (; (at = memchr(at, '@', (size_t)(end - at))); at++)
        if (end - at >= 4 && memcmp(at, "@@ /", 4) == 0) return at;
    return end;
}

void memory_files_unpack(mdr_bytes archive) {
    const uint8_t *end = archive.data + archive.size;
    for (const uint8_t *at = find_heading(archive.data, end); at < end;) {
        const uint8_t *name = at + strlen("@@ "), *stop = memchr(at, '\n', (size_t)(end - at));
        if (!stop) return;
        at = find_heading(stop, end);
        add((mdr_bytes){name, (size_t)(stop - name)},
            (mdr_bytes){stop + 1, (size_t)MDR_MAX(at - stop - 2, 0)});
    }
}

void memory_files_keep(void) {
    kept_count = file_count;
}

void memory_files_clear(void) {
    while (file_count > kept_count) mdr_buffer_free(&files[--file_count].written);
}

static memory_file *find(const char *location) {
    for (size_t i = 0; i < file_count; i++)
        if (files[i].exists && strcmp(files[i].location, location) == 0) return &files[i];
    return NULL;
}

/* The rest of the file's location, or NULL when it is elsewhere. */
static const char *below(const memory_file *file, const char *folder) {
    size_t size = strlen(folder);
    bool is_below = mdr_starts_with(file->location, folder) && file->location[size] == '/';
    return file->exists && is_below ? file->location + size + 1 : NULL;
}

static mdr_status missing(const char *location, mdr_error *err) {
    return mdr_fail(err, MDR_NOT_FOUND, "%s is missing", location);
}

static mdr_status open_file(void *state, const char *location, mdr_properties metadata,
                            uint64_t *size, void **out, mdr_error *err) {
    memory_file *file = *out = find(location);
    if (!file) return missing(location, err);
    *size = file->content.size;
    return MDR_OK;
}

static mdr_status read_file(void *state, void *file, uint64_t offset, void *data, size_t size,
                            size_t *count, mdr_error *err) {
    mdr_bytes content = ((const memory_file *)file)->content;
    *count = offset < content.size ? MDR_MIN(size, content.size - (size_t)offset) : 0;
    if (*count) memcpy(data, content.data + offset, *count);
    return MDR_OK;
}

static bool was_listed(size_t number, const char *folder, const char *name) {
    for (size_t i = 0; i < number; i++) {
        const char *rest = below(&files[i], folder);
        if (rest && strcspn(rest, "/") == strlen(name) && mdr_starts_with(rest, name)) return true;
    }
    return false;
}

static mdr_status list_folder(void *state, const char *folder, const char *after,
                              mdr_storage_visitor visit, void *visit_state, mdr_error *err) {
    for (size_t i = 0; i < file_count; i++) {
        const char *rest = below(&files[i], folder);
        if (!rest) continue;
        char name[MAX_LOCATION_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(rest, "/"), rest);
        mdr_storage_entry entry = {sizeof entry, name, .is_folder = strchr(rest, '/') != NULL,
                                   .size = files[i].content.size};
        if (*name && !was_listed(i, folder, name)) MDR_TRY(visit(visit_state, &entry, err));
    }
    return MDR_OK;
}

static mdr_status describe(void *state, const char *location, mdr_storage_entry *entry,
                           mdr_error *err) {
    const memory_file *file = find(location);
    *entry = (mdr_storage_entry){sizeof *entry, .size = file ? file->content.size : 0};
    for (size_t i = 0; i < file_count && !file; i++)
        entry->is_folder |= below(&files[i], location) != NULL;
    return file || entry->is_folder ? MDR_OK : missing(location, err);
}

static mdr_status create_file(void *state, const char *location, void **out, mdr_error *err) {
    if (find(location)) return mdr_fail(err, MDR_EXISTS, "%s exists", location);
    memory_file *file = *out = add(mdr_bytes_of(location), (mdr_bytes){0});
    if (!file) return mdr_fail(err, MDR_IO, "there is no room for %s", location);
    file->exists = false;
    return MDR_OK;
}

static mdr_status write_file(void *state, void *output, const void *data, size_t size,
                             mdr_error *err) {
    memory_file *file = output;
    mdr_buffer_append(&file->written, data, size);
    return mdr_buffer_status(&file->written, err);
}

static mdr_status finish_file(void *state, void *output, uint64_t *size, mdr_properties *metadata,
                              mdr_error *err) {
    memory_file *file = output;
    file->content = mdr_buffer_bytes(&file->written);
    file->exists = true;
    *size = file->content.size;
    *metadata = (mdr_properties){0};
    return MDR_OK;
}

static mdr_status remove_file(void *state, const char *location, mdr_error *err) {
    memory_file *file = find(location);
    if (file && file < files + kept_count) abort(); /* No input may cost a committed file. */
    if (file) file->exists = false;
    return MDR_OK;
}

static mdr_status put_if_absent(void *state, const char *location, const void *data, size_t size,
                                mdr_error *err) {
    void *file;
    MDR_TRY(create_file(state, location, &file, err));
    MDR_TRY(write_file(state, file, data, size, err));
    return finish_file(state, file, &(uint64_t){0}, &(mdr_properties){0}, err);
}

static mdr_status put_file(void *state, const char *location, const void *data, size_t size,
                           mdr_error *err) {
    MDR_TRY(remove_file(state, location, err));
    return put_if_absent(state, location, data, size, err);
}

static void close_file(void *state, void *file) {}

static mdr_status create(void *state, const mdr_storage_request *request,
                         mdr_storage_provider *provider, mdr_error *err) {
    *provider = (mdr_storage_provider){.struct_size = sizeof *provider,
                                       .open = open_file,
                                       .read = read_file,
                                       .close_file = close_file,
                                       .create = create_file,
                                       .write = write_file,
                                       .finish = finish_file,
                                       .close_output = close_file,
                                       .list = list_folder,
                                       .stat = describe,
                                       .remove = remove_file,
                                       .put = put_file,
                                       .put_if_absent = put_if_absent};
    return MDR_OK;
}

const mdr_storage_factory memory_factory = {sizeof memory_factory, MDR_STORAGE_VERSION,
                                            MDR_STORAGE_BASE, "memory", create};
