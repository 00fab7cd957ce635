/* A filter. Its verdict on one row's statistics must agree with what it selects. */
#include "filter/filter.h"
#include "harness.h"

static mdr_verdict judge_row(const mdr_filter *filter, const mdr_batch *rows, size_t row) {
    mdr_bounds *bounds = mdr_arena_alloc(&fuzz_arena, rows->schema->leaf_count, sizeof *bounds);
    for (size_t leaf = 0; leaf < rows->schema->leaf_count; leaf++) {
        const mdr_vector *vector = &rows->vectors[leaf];
        if (vector->max_rep) continue;
        bounds[leaf].all_null = mdr_vector_is_null(vector, row);
        if (bounds[leaf].all_null) continue;
        mdr_value value = mdr_vector_value(vector, row);
        bool is_ordered = !mdr_type_is_real(vector->type) || !__builtin_isnan(value.real);
        bounds[leaf] =
            (mdr_bounds){is_ordered, is_ordered, is_ordered, true, .min = value, .max = value};
    }
    return mdr_filter_test(filter, bounds);
}

static void use(const mdr_filter *filter) {
    const mdr_batch *rows = fuzz_rows();
    mdr_buffer chosen = {0};
    size_t count, other_count, next = 0;
    REQUIRE(SUCCEEDS(mdr_filter_select(filter, rows, true, &chosen, &other_count, &fuzz_error)));
    REQUIRE(SUCCEEDS(mdr_filter_select(filter, rows, false, &chosen, &count, &fuzz_error)));
    REQUIRE(count + other_count == rows->row_count);
    for (size_t row = 0; row < rows->row_count; row++) {
        bool passes = next < count && ((const uint32_t *)chosen.data)[next] == row;
        next += passes;
        REQUIRE(judge_row(filter, rows, row) != (passes ? MDR_MATCHES_NONE : MDR_MATCHES_ALL));
    }
    mdr_buffer_free(&chosen);
}

void fuzz(mdr_bytes input) {
    const char *text = fuzz_text(input);
    const mdr_schema *schema = fuzz_rows()->schema;
    mdr_filter *filter;
    if (SUCCEEDS(mdr_filter_parse(&filter, text, schema, "t", &fuzz_error))) use(filter);
    mdr_filter_free(filter);
    if (SUCCEEDS(mdr_filter_parse_stored(&filter, text, schema, "t", &fuzz_error))) use(filter);
    mdr_filter_free(filter);
}
