#include "folder.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 8 };

/* nftw() passes no state. */
static struct {
    folder_image *image;
    size_t root_size, file_count;
} walk;

mdr_bytes file_read(const char *path, mdr_arena *arena) {
    int descriptor = open(path, O_RDONLY);
    struct stat facts;
    if (descriptor < 0 || fstat(descriptor, &facts) != 0) abort();
    uint8_t *data = mdr_arena_alloc(arena, (size_t)facts.st_size + 1, 1);
    if (!data || read(descriptor, data, (size_t)facts.st_size) != facts.st_size) abort();
    close(descriptor);
    return (mdr_bytes){data, (size_t)facts.st_size};
}

void file_write(const char *path, mdr_bytes content) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (descriptor < 0 || write(descriptor, content.data, content.size) != (ssize_t)content.size)
        abort();
    close(descriptor);
}

void image_add(folder_image *image, const char *path, bool is_folder, mdr_bytes content) {
    const char *copy = mdr_arena_copy(&image->arena, content.data, content.size);
    image_entry entry = {
        mdr_arena_strdup(&image->arena, path), is_folder, {(const uint8_t *)copy, content.size}};
    if (!copy || !entry.path || !MDR_ARRAY_PUSH(&image->entries, entry)) abort();
}

static int take_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts;
    mdr_arena arena = {0};
    if (place->level > 0)
        image_add(walk.image, path + walk.root_size, kind == FTW_D,
                  kind == FTW_D ? (mdr_bytes){0} : file_read(path, &arena));
    mdr_arena_free(&arena);
    return 0;
}

void image_take(folder_image *image, const char *folder) {
    walk.image = image;
    walk.root_size = strlen(folder);
    if (nftw(folder, take_entry, OPEN_FOLDERS, FTW_PHYS) != 0) abort();
}

void image_restore(const folder_image *image, const char *folder) {
    folder_remove(folder);
    if (mkdir(folder, 0700) != 0) abort();
    for (size_t i = 0; i < image->entries.count; i++) {
        const image_entry *entry = &image->entries.items[i];
        char *path = mdr_format("%s%s", folder, entry->path);
        if (!path || (entry->is_folder && mkdir(path, 0700) != 0)) abort();
        if (!entry->is_folder) file_write(path, entry->content);
        mdr_free(path);
    }
}

void image_free(folder_image *image) {
    mdr_free(image->entries.items);
    mdr_arena_free(&image->arena);
    *image = (folder_image){0};
}

static int count_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)path, (void)facts, (void)place;
    walk.file_count += kind == FTW_F;
    return 0;
}

size_t folder_file_count(const char *folder) {
    walk.file_count = 0;
    if (nftw(folder, count_entry, OPEN_FOLDERS, FTW_PHYS) != 0) abort();
    return walk.file_count;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void folder_remove(const char *folder) {
    if (access(folder, F_OK) == 0 && nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS))
        abort();
}
