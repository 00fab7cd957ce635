/* Turns a file, folder or glob into a list of files. */
#ifndef MDR_SOURCE_WALK_H
#define MDR_SOURCE_WALK_H

#include "storage/store.h"

#define MDR_MAX_FOLDER_DEPTH 128

typedef struct {
    const char *location;
    const char *relative; /* The end of `location`: the path below the listing's root. */
    uint64_t size;
    int64_t modified_ms;
} mdr_source_file;

typedef struct {
    /* The folder that was named, the one that holds the file that was named, or the one above a
     * glob's first wildcard. Partition folders count from here. */
    const char *root;
    bool is_file, is_glob;        /* What was named; a folder when neither. */
    const mdr_source_file *files; /* Sorted by path, byte by byte. There may be none. */
    size_t file_count;
} mdr_listing;

/* Lists everything under what `location` (a resolved one) names or matches, in `arena`. Names that
 * mdr_is_hidden_name() are passed over, unless they are spelled out. MDR_NOT_FOUND when the root is
 * missing. A path that exists as it is spelled is never a glob. */
mdr_status mdr_walk(mdr_listing *out, mdr_store *store, const char *location, mdr_arena *arena,
                    mdr_error *err);

/* Markers, checksums and work in progress: names that start with "." or "_", except partition
 * folders, and a few endings such as ".crc". */
bool mdr_is_hidden_name(const char *name, bool is_folder);

#endif
