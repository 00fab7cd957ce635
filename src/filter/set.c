#include "filter/set.h"

#include <stdlib.h>
#include <xxhash.h>

#define FLAGS_ALWAYS_ALLOWED 65536
#define FLAGS_PER_VALUE 32
/* A table that is mostly empty turns most misses away at the first slot. */
#define MIN_SLOT_BITS 10
#define SLOTS_PER_VALUE 4

static int compare_keys(const void *left, const void *right) {
    mdr_int128 first = ((const mdr_value *)left)->integer;
    mdr_int128 second = ((const mdr_value *)right)->integer;
    return (first > second) - (first < second);
}

static int compare_bytes(const void *left, const void *right) {
    return mdr_bytes_compare(((const mdr_value *)left)->bytes, ((const mdr_value *)right)->bytes);
}

static int compare(const mdr_value_set *set, const mdr_value *left, const mdr_value *right) {
    return set->of_bytes ? compare_bytes(left, right) : compare_keys(left, right);
}

static bool fill_flags(mdr_value_set *set, size_t flag_count, mdr_arena *arena) {
    uint8_t *flags = mdr_arena_alloc(arena, flag_count + 1, 1);
    if (!flags) return false;
    for (size_t i = 0; i < set->count; i++)
        flags[(size_t)(set->values[i].integer - set->values[0].integer)] = 1;
    set->flags = flags;
    set->flag_count = flag_count;
    return true;
}

static bool fill_slots(mdr_value_set *set, mdr_arena *arena) {
    set->slot_bits = MIN_SLOT_BITS;
    while (((size_t)1 << set->slot_bits) / SLOTS_PER_VALUE < set->count) set->slot_bits++;
    /* A search runs on past the end instead of wrapping round. */
    size_t *slots =
        mdr_arena_alloc(arena, ((size_t)1 << set->slot_bits) + set->count, sizeof *slots);
    if (!slots) return false;
    for (size_t i = 0; i < set->count; i++) {
        const mdr_value *value = &set->values[i];
        size_t slot = mdr_value_set_slot(
            set, set->of_bytes ? XXH3_64bits(value->bytes.data, value->bytes.size)
                               : mdr_key_hash(value->integer));
        while (slots[slot]) slot++;
        slots[slot] = i + 1;
    }
    set->slots = slots;
    return true;
}

bool mdr_value_set_init(mdr_value_set *set, mdr_value *values, size_t count, bool of_bytes,
                        mdr_arena *arena) {
    qsort(values, count, sizeof *values, of_bytes ? compare_bytes : compare_keys);
    *set = (mdr_value_set){.values = values, .count = 1, .of_bytes = of_bytes};
    for (size_t i = 1; i < count; i++)
        if (compare(set, &values[i], &values[set->count - 1]) != 0)
            values[set->count++] = values[i];
    if (of_bytes) return fill_slots(set, arena);
    mdr_uint128 span = (mdr_uint128)values[set->count - 1].integer - (mdr_uint128)values[0].integer;
    bool close_together = span < FLAGS_ALWAYS_ALLOWED || span / FLAGS_PER_VALUE < set->count;
    return close_together ? fill_flags(set, (size_t)span + 1, arena) : fill_slots(set, arena);
}

size_t mdr_value_set_rank(const mdr_value_set *set, const mdr_value *value, bool inclusive) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(set, &set->values[middle], value) < (int)inclusive)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool mdr_value_set_has_bytes(const mdr_value_set *set, mdr_bytes bytes) {
    const size_t *slot = set->slots + mdr_value_set_slot(set, XXH3_64bits(bytes.data, bytes.size));
    while (*slot && mdr_bytes_compare(set->values[*slot - 1].bytes, bytes) != 0) slot++;
    return *slot != 0;
}
