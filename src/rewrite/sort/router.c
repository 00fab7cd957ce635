#include "rewrite/sort/router.h"

mdr_status mdr_router_by_key(mdr_router *router, const uint64_t *splitters, size_t count,
                             mdr_error *err) {
    *router = (mdr_router){.bucket_count = count + 1};
    if (!count) return MDR_OK;
    if (!(router->splitters = mdr_malloc(count * sizeof *splitters))) return mdr_no_memory(err);
    memcpy(router->splitters, splitters, count * sizeof *splitters);
    while ((splitters[count - 1] - splitters[0]) >> router->shift >= MDR_ROUTER_STEPS)
        router->shift++;
    for (size_t step = 1, bucket = 0; step < MDR_ROUTER_STEPS; step++) {
        while (bucket < count && splitters[bucket] - splitters[0] <= (uint64_t)step
                                                                         << router->shift)
            bucket++;
        router->guide[step] = (uint16_t)bucket;
    }
    return MDR_OK;
}

void mdr_router_by_value(mdr_router *router, const mdr_index_columns *columns,
                         const mdr_vector *pivot_columns, const uint32_t *pivots, size_t count) {
    *router = (mdr_router){.bucket_count = 2 * count + 1,
                           .pivot_columns = pivot_columns,
                           .pivots = pivots,
                           .columns = *columns};
}

void mdr_router_free(mdr_router *router) {
    mdr_free(router->splitters);
    router->splitters = NULL;
}

static uint16_t bucket_by_value(const mdr_router *router, const mdr_vector *const *columns,
                                size_t row) {
    size_t low = 0, high = router->bucket_count / 2;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = 0;
        for (size_t i = 0; i < router->columns.count && !order; i++)
            order = mdr_vector_compare(columns[i], row, &router->pivot_columns[i],
                                       router->pivots[middle]);
        if (!order) return (uint16_t)(2 * middle + 1);
        low = order > 0 ? middle + 1 : low;
        high = order > 0 ? high : middle;
    }
    return (uint16_t)(2 * low);
}

void mdr_router_route(const mdr_router *router, const mdr_batch *batch, const uint64_t *keys,
                      uint16_t *restrict buckets) {
    size_t row_count = batch->row_count, last = router->bucket_count - 1;
    if (router->pivots) {
        const mdr_vector *columns[MDR_MAX_INDEX_COLUMNS];
        mdr_index_vectors(columns, &router->columns, batch);
        for (size_t row = 0; row < row_count; row++)
            buckets[row] = bucket_by_value(router, columns, row);
        return;
    }
    if (!last) memset(buckets, 0, row_count * sizeof *buckets);
    const uint64_t *splitters = router->splitters;
    for (size_t row = 0; last && row < row_count; row++) {
        uint64_t step = (MDR_MAX(keys[row], splitters[0]) - splitters[0]) >> router->shift;
        size_t bucket = router->guide[MDR_MIN(step, MDR_ROUTER_STEPS - 1)];
        bucket += !step && keys[row] >= splitters[0];
        while (bucket < last && keys[row] >= splitters[bucket]) bucket++;
        buckets[row] = (uint16_t)bucket;
    }
}
