#include "ops/verify/extent.h"

#include <math.h>

static void measure_integers(mdr_extent *extent, const mdr_vector *vector, size_t first,
                             size_t end) {
    const int32_t *narrow = (const int32_t *)vector->values.data;
    const int64_t *wide = (const int64_t *)vector->values.data;
    int64_t min = INT64_MAX, max = INT64_MIN;
    for (size_t slot = first; slot < end; slot++) {
        if (mdr_vector_is_null(vector, slot)) continue;
        int64_t value = vector->width == 8 ? wide[slot] : narrow[slot];
        min = MDR_MIN(min, value);
        max = MDR_MAX(max, value);
        extent->others++;
    }
    extent->min.integer = min;
    extent->max.integer = max;
}

static void measure_values(mdr_extent *extent, const mdr_vector *vector, size_t first, size_t end) {
    for (size_t slot = first; slot < end; slot++) {
        if (mdr_vector_is_null(vector, slot)) continue;
        mdr_value value = mdr_vector_value(vector, slot);
        if (mdr_type_is_real(vector->type) && isnan(value.real))
            extent->nans++;
        else if (!extent->others++)
            extent->min = extent->max = value;
        else if (mdr_value_compare(vector->type, &value, &extent->min) < 0)
            extent->min = value;
        else if (mdr_value_compare(vector->type, &value, &extent->max) > 0)
            extent->max = value;
    }
}

mdr_extent mdr_extent_of(const mdr_vector *vector, size_t first, size_t count) {
    mdr_extent extent = {0};
    bool is_word = (vector->width == 4 || vector->width == 8) && !mdr_type_is_real(vector->type);
    (is_word ? measure_integers : measure_values)(&extent, vector, first, first + count);
    extent.nulls = count - extent.nans - extent.others;
    return extent;
}

const char *mdr_extent_disproves(const mdr_extent *extent, mdr_type type, const mdr_bounds *claim) {
    if (claim->no_nulls && extent->nulls) return "it holds a null";
    if (claim->all_null && extent->nans + extent->others) return "it is not all null";
    if (claim->no_nan && extent->nans) return "it holds a NaN";
    if (!extent->others) return NULL;
    if (claim->has_min && mdr_value_compare(type, &extent->min, &claim->min) < 0)
        return "a value is below the minimum";
    if (claim->has_max && mdr_value_compare(type, &extent->max, &claim->max) > 0)
        return "a value is above the maximum";
    return NULL;
}
