#include "base/parallel.h"
#include "numbered_rows.h"
#include "rewrite/sorter.h"

enum { BATCH_ROWS = 3000, BATCH_COUNT = 12, ROW_COUNT = BATCH_ROWS * BATCH_COUNT };

typedef struct {
    uint64_t (*key_of)(uint64_t number);
    size_t threads, tie_count;
    uint64_t kept_bytes;
    bool has_splitters;
    mdr_sorter *sorter;
} sort_case;

static uint64_t spread_key(uint64_t number) {
    return mdr_mix64(number);
}

static uint64_t skewed_key(uint64_t number) {
    return number % 3 ? (uint64_t)1 << 40 : mdr_mix64(number) >> (number % 64);
}

static uint64_t one_key(uint64_t number) {
    (void)number;
    return UINT64_MAX;
}

static mdr_status add_batch(void *state, size_t index, size_t worker, mdr_error *err) {
    const sort_case *test = state;
    mdr_batch batch = numbered_batch();
    uint64_t keys[BATCH_ROWS];
    fill_numbered(&batch, index * BATCH_ROWS, BATCH_ROWS);
    for (size_t row = 0; row < BATCH_ROWS; row++)
        keys[row] = test->key_of(index * BATCH_ROWS + row);
    mdr_status status = mdr_sorter_add(test->sorter, worker, &batch, keys, err);
    mdr_batch_free(&batch);
    return status;
}

static void assert_sorted_and_whole(const sort_case *test, uint64_t most_bucket_bytes) {
    mdr_error err;
    mdr_sorted_rows rows = {0};
    bool seen[ROW_COUNT] = {false};
    size_t count = 0;
    uint64_t last_key = 0, last_number = 0;
    for (size_t bucket = 0; bucket < mdr_sorter_bucket_count(test->sorter); bucket++) {
        mdr_bucket_summary summary = mdr_sorter_bucket(test->sorter, bucket);
        assert_true(summary.bytes <= most_bucket_bytes);
        assert_ok(mdr_sorter_load(test->sorter, bucket, &rows, &err));
        assert_int_equal(rows.batch.row_count, summary.rows);
        assert_rows_whole(&rows.batch);
        for (size_t i = 0; i < rows.batch.row_count; i++, count++) {
            uint64_t number = number_of_row(&rows.batch, mdr_row_order_rows(&rows.order)[i]);
            uint64_t key = ((const uint64_t *)rows.keys.data)[i];
            assert_int_equal(key, test->key_of(number));
            assert_true(key >= last_key && key >= summary.keys.min && key <= summary.keys.max);
            if (test->tie_count && count && key == last_key) assert_true(number > last_number);
            assert_false(seen[number]);
            seen[number] = true;
            last_key = key;
            last_number = number;
        }
    }
    assert_int_equal(count, ROW_COUNT);
    mdr_sorted_rows_free(&rows);
}

static void check(sort_case test) {
    mdr_error err;
    mdr_session *session;
    mdr_store *store;
    assert_ok(mdr_session_open(&session, NULL, &err));
    assert_ok(mdr_store_open(&store, session, "/", &err));
    mdr_batch model = numbered_batch();
    const uint64_t splitters[] = {1, (uint64_t)1 << 40, (uint64_t)1 << 63, UINT64_MAX};
    mdr_sorter_options options = {
        .store = store,
        .schema = model.schema,
        .ties = {{model.schema->leaves[NUMBER_LEAF]}, test.tie_count},
        .splitters = splitters,
        .splitter_count = test.has_splitters ? MDR_COUNT_OF(splitters) : 0,
        .budget = {test.threads, 64 * MDR_KIB, 256 * MDR_KIB, 200 * MDR_KIB, 400 * MDR_KIB,
                   test.kept_bytes, MDR_MIB}};
    assert_ok(mdr_sorter_open(&test.sorter, &options, &err));
    assert_ok(mdr_parallel(test.threads, BATCH_COUNT, add_batch, &test, &err));
    assert_ok(mdr_sorter_seal(test.sorter, &err));
    assert_sorted_and_whole(&test, options.budget.most_bucket_bytes);
    mdr_sorter_close(test.sorter);
    mdr_batch_free(&model);
    mdr_store_close(store);
    mdr_session_close(session);
}

static void rows_come_in_order_from_memory_and_from_disk(void **state) {
    (void)state;
    check((sort_case){spread_key, 1, 1, 256 * MDR_MIB, true});
    check((sort_case){spread_key, 3, 1, MDR_MIB, true});
    check((sort_case){spread_key, 2, 0, 0, true});
}

static void buckets_stay_small_whatever_the_splitters(void **state) {
    (void)state;
    check((sort_case){spread_key, 2, 1, 0, false});
    check((sort_case){skewed_key, 2, 1, MDR_MIB, true});
}

static void one_key_is_parted_by_its_ties_or_else_cut(void **state) {
    (void)state;
    check((sort_case){one_key, 2, 1, 0, true});
    check((sort_case){one_key, 2, 0, 0, false});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_in_order_from_memory_and_from_disk),
        cmocka_unit_test(buckets_stay_small_whatever_the_splitters),
        cmocka_unit_test(one_key_is_parted_by_its_ties_or_else_cut)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
