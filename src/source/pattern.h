/* Scan patterns: the part of a source that one listing covers. */
#ifndef MDR_SOURCE_PATTERN_H
#define MDR_SOURCE_PATTERN_H

#include "source/walk.h"

/* A glob below a source's root. It stands for everything under what it matches, so an empty one is
 * the whole root. */
typedef struct {
    const char *text;
    const mdr_glob_component *components;
    size_t count;
} mdr_pattern;

typedef struct {
    const mdr_pattern *items;
    size_t count;
} mdr_patterns;

typedef struct {
    const char *root;
    mdr_pattern glob;
    mdr_patterns excluded;
} mdr_source_tree;

/* Results go in `arena`, here and below. */
mdr_status mdr_pattern_compile(mdr_pattern *out, const char *text, mdr_arena *arena,
                               mdr_error *err);

/* The root and glob of a resolved location. MDR_NOT_FOUND when it is no file, folder or glob. */
mdr_status mdr_source_tree_locate(mdr_source_tree *out, mdr_store *store, const char *location,
                                  mdr_arena *arena, mdr_error *err);

/* A user's pattern, spelled with or without the root, intersected with the source's glob.
 * MDR_INVALID when they can have nothing in common. */
mdr_status mdr_pattern_intersect(mdr_pattern *out, const mdr_source_tree *tree, const char *given,
                                 mdr_arena *arena, mdr_error *err);
/* A user's glob of what to leave out. Without a slash, it matches names at any depth. */
mdr_status mdr_pattern_exclusion(mdr_pattern *out, const mdr_source_tree *tree, const char *given,
                                 mdr_arena *arena, mdr_error *err);

/* These two give NULL when memory runs out. The pattern with the root before it. */
const char *mdr_pattern_spell(const mdr_pattern *pattern, const char *root, mdr_arena *arena);
/* What every path under the pattern starts with. */
const char *mdr_pattern_prefix(const mdr_pattern *pattern, mdr_arena *arena);

/* Whether a file's path below the root is under any of them. */
bool mdr_patterns_cover(mdr_patterns patterns, const char *relative);
/* Whether the source has this file, or may have files in this folder. */
bool mdr_source_tree_admits(const mdr_source_tree *tree, const char *relative, bool is_folder);

/* The source's files under any of `patterns`, each once. Nothing outside them is listed.
 * MDR_NOT_FOUND when the root is missing. */
mdr_status mdr_source_tree_list(mdr_listing *out, const mdr_source_tree *tree, mdr_store *store,
                                mdr_patterns patterns, mdr_arena *arena, mdr_error *err);

#endif
