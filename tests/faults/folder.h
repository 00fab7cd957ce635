/* Folders held in memory, so that a table can be put back as it was. */
#ifndef MDR_TESTS_FAULTS_FOLDER_H
#define MDR_TESTS_FAULTS_FOLDER_H

#include "base/buffer.h"

typedef struct {
    const char *path; /* Below the folder, from a slash on. */
    bool is_folder;
    mdr_bytes content;
} image_entry;

/* Start it zeroed. A folder comes before what is in it. */
typedef struct {
    MDR_ARRAY(image_entry) entries;
    mdr_arena arena;
} folder_image;

void image_add(folder_image *image, const char *path, bool is_folder,
               mdr_bytes content); /* Copies. */
void image_take(folder_image *image, const char *folder);
void image_restore(const folder_image *image, const char *folder); /* Replaces all that is there. */
void image_free(folder_image *image);

mdr_bytes file_read(const char *path, mdr_arena *arena);
void file_write(const char *path, mdr_bytes content);
size_t folder_file_count(const char *folder); /* At any depth, hidden ones too. */
void folder_remove(const char *folder);

#endif
