/* The inside of Arrow import: a tree that mirrors the producer's schema, with each format parsed
 * once, and that points at one array at a time. */
#ifndef MDR_COLUMN_ARROW_NODE_H
#define MDR_COLUMN_ARROW_NODE_H

#include "column/arrow.h"

typedef enum {
    MDR_ARROW_NULL,
    MDR_ARROW_BITS,
    MDR_ARROW_SIGNED, /* Integers, decimals, dates and times. */
    MDR_ARROW_UNSIGNED,
    MDR_ARROW_REAL,
    MDR_ARROW_FIXED_BYTES,
    MDR_ARROW_BYTES,
    MDR_ARROW_BYTE_VIEWS,
    MDR_ARROW_STRUCT,
    MDR_ARROW_LIST, /* Maps too. */
    MDR_ARROW_LIST_VIEW,
    MDR_ARROW_FIXED_LIST,
    MDR_ARROW_RUNS /* Two children: the ends and the values. */
} mdr_arrow_layout;

typedef struct mdr_arrow_node {
    mdr_arrow_layout layout;
    size_t width; /* The bytes in a value or an offset; the length of a fixed list. */
    mdr_type type;
    int64_t factor; /* Turns a value into our unit: a multiplier, or a negated divisor, or 0. */
    struct mdr_arrow_node *children;
    size_t child_count;
    struct mdr_arrow_node *entries; /* Of a dictionary, into which this node holds the codes. */

    const struct ArrowArray *array;
    mdr_dictionary *strings; /* The values of `array`, when they are entries kept by code. */
} mdr_arrow_node;

/* The tree lives in `arena`, and borrows nothing from `arrow`. */
mdr_status mdr_arrow_node_parse(mdr_arrow_node *root, const mdr_schema **schema, mdr_arena *arena,
                                const struct ArrowSchema *arrow, mdr_error *err);
/* Points an unbound tree at `array`, and checks the array's shape. Unbind after a failure too. */
mdr_status mdr_arrow_node_bind(mdr_arrow_node *node, const struct ArrowArray *array,
                               mdr_error *err);
void mdr_arrow_node_unbind(mdr_arrow_node *node);

#define mdr_arrow_malformed(err, what)                                                             \
    mdr_fail((err), MDR_INVALID, "the Arrow input is malformed: %s", (what))

/* A position counts from the start of an array's buffers, so it includes the array's offset. */
#define MDR_ARROW_NOWHERE (-1)

static inline bool mdr_arrow_bit(const void *bits, int64_t position) {
    return ((const uint8_t *)bits)[position >> 3] >> (position & 7) & 1;
}

static inline const void *mdr_arrow_validity(const mdr_arrow_node *node) {
    bool has_bitmap = node->layout != MDR_ARROW_NULL && node->layout != MDR_ARROW_RUNS;
    return has_bitmap && node->array->null_count ? node->array->buffers[0] : NULL;
}

/* A value or an offset of up to 8 bytes. Producers need not align them. */
static inline int64_t mdr_arrow_integer(const mdr_arrow_node *node, size_t buffer,
                                        int64_t position) {
    const uint8_t *data =
        (const uint8_t *)node->array->buffers[buffer] + (size_t)position * node->width;
    bool is_signed = node->layout != MDR_ARROW_UNSIGNED;
    union {
        int16_t small;
        int32_t medium;
        int64_t large;
    } number;
    switch (node->width) {
    case 1: return is_signed ? (int8_t)*data : *data;
    case 2: memcpy(&number, data, 2); return is_signed ? number.small : (uint16_t)number.small;
    case 4:
        memcpy(&number, data, 4);
        return is_signed ? (int64_t)number.medium : (int64_t)(uint32_t)number.medium;
    default: memcpy(&number, data, 8); return number.large;
    }
}

/* The bytes that an import may still take, checked before they are allocated. */
typedef struct {
    uint64_t left;
    bool exceeded;
} mdr_arrow_allowance;

mdr_status mdr_arrow_spend(mdr_arrow_allowance *allowance, uint64_t bytes, mdr_error *err);

/* Sets node->strings, unless the entries are too large to be worth it. */
mdr_status mdr_arrow_keep_codes(mdr_arrow_node *node, mdr_error *err);
/* Fills the values of an empty vector, all but its levels. */
mdr_status mdr_arrow_read_values(mdr_vector *vector, const mdr_arrow_node *node,
                                 const int64_t *positions, size_t count,
                                 mdr_arrow_allowance *allowance, mdr_error *err);

#endif
