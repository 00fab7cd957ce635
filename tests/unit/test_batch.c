#include "column/arrow.h"
#include "numbered_rows.h"

enum { SOURCE_ROWS = 400, STEPS = 8 };

static void random_moves_agree_with_a_list_of_numbers(void **state) {
    (void)state;
    mdr_error err;
    mdr_batch batch = numbered_batch(), sources[] = {numbered_batch(), numbered_batch()};
    for (size_t i = 0; i < 2; i++) fill_numbered(&sources[i], i * SOURCE_ROWS, SOURCE_ROWS);
    uint32_t model[STEPS * SOURCE_ROWS] = {0}, rows[STEPS * SOURCE_ROWS];
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        mdr_batch_clear(&batch);
        for (size_t step = 0, total = 0; step < STEPS; step++) {
            size_t source = mdr_random_next(&seed) % 2, move = mdr_random_next(&seed) % 3;
            size_t count = mdr_random_next(&seed) % (round % 2 ? SOURCE_ROWS : 4);
            size_t first = mdr_random_next(&seed) % (SOURCE_ROWS - count + 1);
            for (size_t i = 0; move < 2 && i < count; i++) {
                rows[i] = (uint32_t)(move ? mdr_random_next(&seed) % SOURCE_ROWS : first + i);
                model[total++] = (uint32_t)(source * SOURCE_ROWS + rows[i]);
            }
            if (move == 0) {
                assert_ok(mdr_batch_append(&batch, &sources[source], first, count, &err));
            } else if (move == 1) {
                assert_ok(mdr_batch_gather(&batch, &sources[source], rows, count, &err));
            } else {
                total = 0;
                for (uint32_t row = 0; row < batch.row_count; row++) {
                    if (mdr_random_next(&seed) % 4 > round % 4) continue;
                    rows[total] = row;
                    model[total++] = model[row];
                }
                mdr_batch_keep(&batch, rows, total);
            }
            assert_int_equal(batch.row_count, total);
            for (size_t i = 0; i < total; i++) assert_int_equal(number_of_row(&batch, i), model[i]);
            assert_rows_whole(&batch);
        }
    }
    mdr_batch_free(&batch);
    for (size_t i = 0; i < 2; i++) mdr_batch_free(&sources[i]);
}

static void codes_stay_codes_until_dictionaries_differ(void **state) {
    (void)state;
    mdr_error err;
    mdr_batch batch = numbered_batch(), source = numbered_batch();
    fill_numbered(&source, 0, 20);
    assert_ok(mdr_batch_append(&batch, &source, 5, 10, &err));
    assert_ok(mdr_batch_gather(&batch, &source, (uint32_t[]){3, 3}, 2, &err));
    assert_ptr_equal(batch.vectors[CODED_LEAF].dictionary, source.vectors[CODED_LEAF].dictionary);
    fill_numbered(&source, 20, 20);
    assert_ok(mdr_batch_append(&batch, &source, 0, 1, &err));
    assert_null(batch.vectors[CODED_LEAF].dictionary);
    assert_rows_whole(&batch);
    mdr_batch_free(&batch);
    mdr_batch_free(&source);
}

typedef struct {
    mdr_batch rows, copy;
} round_trip;

static mdr_status copy_through_arrow(void *state, mdr_error *err) {
    round_trip *trip = state;
    mdr_status status;
    struct ArrowSchema schema = {0};
    struct ArrowArray array = {0};
    mdr_batch batch = {0};
    MDR_CHECK(mdr_batch_init(&batch, trip->rows.schema, err));
    MDR_CHECK(mdr_batch_append(&batch, &trip->rows, 0, trip->rows.row_count, err));
    MDR_CHECK(mdr_arrow_export_schema(&schema, batch.schema, err));
    const void *numbers = batch.vectors[NUMBER_LEAF].values.data;
    MDR_CHECK(mdr_arrow_export_batch(&array, &batch, err));
    assert_ptr_equal(array.children[NUMBER_LEAF]->buffers[1], numbers);
    MDR_CHECK(mdr_arrow_import_batch(&batch, &schema, &array, err));
    mdr_batch_free(&trip->copy);
    trip->copy = batch;
    batch = (mdr_batch){0};
cleanup:
    if (schema.release) schema.release(&schema);
    if (array.release) array.release(&array);
    mdr_batch_free(&batch);
    return status;
}

static void arrow_moves_buffers_and_survives_failed_allocations(void **state) {
    (void)state;
    round_trip trip = {numbered_batch()};
    fill_numbered(&trip.rows, 0, 100);
    sweep_allocations(copy_through_arrow, &trip);
    assert_int_equal(trip.copy.row_count, 100);
    assert_rows_whole(&trip.copy);
    mdr_batch_free(&trip.rows);
    mdr_batch_free(&trip.copy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_moves_agree_with_a_list_of_numbers),
        cmocka_unit_test(codes_stay_codes_until_dictionaries_differ),
        cmocka_unit_test(arrow_moves_buffers_and_survives_failed_allocations)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
