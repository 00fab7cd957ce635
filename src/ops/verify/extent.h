/* What some rows really hold in a column, and whether statistics tell the truth about it. */
#ifndef MDR_OPS_VERIFY_EXTENT_H
#define MDR_OPS_VERIFY_EXTENT_H

#include "column/vector.h"

typedef struct {
    uint64_t nulls, nans, others;
    mdr_value min, max; /* Of the others. Bytes are borrowed from the vector. */
} mdr_extent;

/* Of `count` slots from `first`. */
mdr_extent mdr_extent_of(const mdr_vector *vector, size_t first, size_t count);

/* What the claim gets wrong about rows among those that it covers, such as "a value is above the
 * maximum"; or NULL. A count of nulls can only be judged on all of them, and is left out. */
const char *mdr_extent_disproves(const mdr_extent *extent, mdr_type type, const mdr_bounds *claim);

#endif
