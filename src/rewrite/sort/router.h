/* Tells which bucket each row belongs in. */
#ifndef MDR_REWRITE_SORT_ROUTER_H
#define MDR_REWRITE_SORT_ROUTER_H

#include "layout/grid.h"

#define MDR_ROUTER_STEPS 4096

/* Immutable once made, so threads share it. */
typedef struct {
    size_t bucket_count;

    uint64_t *splitters;
    unsigned shift;
    uint16_t guide[MDR_ROUTER_STEPS]; /* The first bucket in each step from the first splitter. */

    /* For rows that share a key, and borrowed. Rows equal to pivot i go in bucket 2i + 1. */
    const mdr_vector *pivot_columns;
    const uint32_t *pivots;
    mdr_index_columns columns;
} mdr_router;

mdr_status mdr_router_by_key(mdr_router *router, const uint64_t *splitters, size_t count,
                             mdr_error *err);
/* `pivots` are slots of `pivot_columns`, in ascending order of their values. */
void mdr_router_by_value(mdr_router *router, const mdr_index_columns *columns,
                         const mdr_vector *pivot_columns, const uint32_t *pivots, size_t count);
void mdr_router_free(mdr_router *router);

void mdr_router_route(const mdr_router *router, const mdr_batch *batch, const uint64_t *keys,
                      uint16_t *buckets);

#endif
