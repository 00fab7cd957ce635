/* Sorts rows by key, and rows with equal keys by their values in some columns. */
#ifndef MDR_LAYOUT_ROW_ORDER_H
#define MDR_LAYOUT_ROW_ORDER_H

#include "column/vector.h"

/* Scratch space and the result. Start it zeroed. One thread at a time. */
typedef struct {
    mdr_buffer rows; /* uint32 positions, in order. */
    mdr_buffer entries, spare;
    MDR_ARRAY(struct mdr_unsorted_span) pending;
} mdr_row_order;

/* A stable sort, in the order of mdr_vector_compare(). `keys` may be NULL. The columns have one
 * slot for each row. */
mdr_status mdr_row_order_sort(mdr_row_order *order, const uint64_t *keys,
                              const mdr_vector *const *columns, size_t column_count,
                              size_t row_count, mdr_error *err);
/* After sorting: the keys in order, in `spare`. */
const uint64_t *mdr_row_order_keys(mdr_row_order *order, const uint64_t *keys);
void mdr_row_order_free(mdr_row_order *order);

static inline const uint32_t *mdr_row_order_rows(const mdr_row_order *order) {
    return (const uint32_t *)order->rows.data;
}

#endif
