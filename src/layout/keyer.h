/* Gives rows their keys on a grid. */
#ifndef MDR_LAYOUT_KEYER_H
#define MDR_LAYOUT_KEYER_H

#include "layout/grid.h"

typedef struct mdr_keyer mdr_keyer; /* One thread at a time. */

mdr_status mdr_keyer_open(mdr_keyer **out, const mdr_grid *grid, mdr_error *err); /* Borrows it. */
void mdr_keyer_close(mdr_keyer *keyer);

/* `columns` belong to the batch's schema and have the grid's types. *keys is lent until the next
 * call, and the caller may change it. */
mdr_status mdr_keyer_keys(mdr_keyer *keyer, const mdr_batch *batch,
                          const mdr_index_columns *columns, uint64_t **keys, mdr_error *err);

#endif
