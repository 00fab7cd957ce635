/* Globs: `*`, `?`, `[a-z]`, `[!a-z]` and `{a,b}`, none of which spans a slash. A backslash makes
 * the next character literal, as is a bracket or brace that never closes. */
#ifndef MDR_SOURCE_GLOB_H
#define MDR_SOURCE_GLOB_H

#include "base/buffer.h"

#define MDR_GLOB_MAX_ALTERNATIVES 4096 /* In one component, once its braces are multiplied out. */
#define MDR_GLOB_MAX_BYTES 4096        /* In one component. */

/* One component of a glob, as alternatives without braces. */
typedef struct {
    const char *const *alternatives;
    size_t alternative_count;
    bool is_literal;   /* The alternatives are distinct plain names, so nothing need be listed. */
    bool is_recursive; /* It is `**`, which stands for any number of folders. */
} mdr_glob_component;

/* Whether the text has a character that is special in a glob. */
bool mdr_glob_has_magic(mdr_bytes text);

/* Compiles the components of a relative glob into `arena`. */
mdr_status mdr_glob_compile(const mdr_glob_component **out, size_t *count, const char *glob,
                            mdr_arena *arena, mdr_error *err);

/* Takes at most time proportional to the name's length times that of the alternatives. */
bool mdr_glob_matches(const mdr_glob_component *component, const char *name);

#endif
