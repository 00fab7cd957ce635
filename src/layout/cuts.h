/* Where to cut the curve into cubes, key ranges and files. A cut is good where the keys on its two
 * sides differ in a high bit, because the pieces are then made of few, large cells. */
#ifndef MDR_LAYOUT_CUTS_H
#define MDR_LAYOUT_CUTS_H

#include "base/memory.h"

#define MDR_MAX_CUBE_BYTES (32 * MDR_MIB) /* In a batch, unless one row is larger. */

/* 0 between equal keys, and otherwise one more than the highest bit in which they differ. */
static inline unsigned mdr_cut_strength(uint64_t before, uint64_t after) {
    return before == after ? 0 : 64 - (unsigned)__builtin_clzll(before ^ after);
}

/* The place of the first of `count` sorted keys that is at least `least`; `count` when none is. */
static inline size_t mdr_first_key_from(const uint64_t *keys, size_t count, uint64_t least) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (keys[middle] < least)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* How many of `count` sorted keys to take next: about `size`, from half to one and a half times
 * that, and no more than `most`, which is not 0. */
size_t mdr_cut(const uint64_t *keys, size_t count, uint64_t size, size_t most);

typedef MDR_ARRAY(uint64_t) mdr_splitters;

/* Ascending keys that divide the curve into ranges of about `size` of the sorted sample's rows. A
 * splitter is the first key of its range, and a key too common for a range gets one to itself. */
mdr_status mdr_choose_splitters(mdr_splitters *out, const uint64_t *sample, size_t count,
                                size_t size, mdr_error *err);

/* A place where a file could end, and the bytes from there back to the place before. */
typedef struct {
    double bytes;
    unsigned strength;
} mdr_file_cut;

/* Whether a file should end `here`, where `bytes` are all of the file's. `ahead` are the following
 * places, at least one and as far as two file sizes. `remaining` counts all the bytes to come. */
bool mdr_file_ends(mdr_file_cut here, const mdr_file_cut *ahead, size_t count, double remaining,
                   uint64_t file_size);

#endif
