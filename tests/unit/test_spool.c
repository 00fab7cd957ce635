#include "numbered_rows.h"
#include "rewrite/spool.h"

enum { BATCH_ROWS = 7000, BATCH_COUNT = 10 };

static mdr_store *open_store(const char *temp_dir) {
    mdr_error err;
    mdr_session *session;
    mdr_store *store;
    mdr_session_options options = {sizeof options, .temp_dir = temp_dir};
    assert_ok(mdr_session_open(&session, &options, &err));
    assert_ok(mdr_store_open(&store, session, "/", &err));
    mdr_session_close(session);
    return store;
}

static uint32_t bin_of(uint64_t number, size_t bin_count) {
    return (uint32_t)(mdr_mix64(number) % bin_count);
}

static mdr_status fill_spool(mdr_spool **spool, mdr_store *store, size_t bin_count,
                             uint64_t memory_bytes, mdr_error *err) {
    mdr_batch batch = numbered_batch();
    uint32_t bins[BATCH_ROWS];
    mdr_status status = mdr_spool_open(spool, store, batch.schema, memory_bytes, err);
    for (size_t i = 0; status == MDR_OK && i < BATCH_COUNT; i++) {
        fill_numbered(&batch, i * BATCH_ROWS, BATCH_ROWS);
        for (size_t j = 0; j < BATCH_ROWS; j++) bins[j] = bin_of(i * BATCH_ROWS + j, bin_count);
        status = mdr_spool_add(*spool, &batch, bin_count > 1 ? bins : NULL, err);
    }
    mdr_batch_free(&batch);
    return status == MDR_OK ? mdr_spool_seal(*spool, err) : status;
}

static size_t check_bin(const mdr_spool *spool, size_t bin, size_t bin_count) {
    mdr_error err;
    mdr_stream *stream;
    mdr_batch *batch;
    size_t count = 0;
    assert_ok(mdr_spool_read(&stream, spool, bin, &err));
    for (uint64_t least = 0;; count += batch->row_count) {
        assert_ok(mdr_stream_next(stream, &batch, &err));
        if (!batch) break;
        assert_in_range(batch->row_count, 1, MDR_BATCH_ROWS);
        assert_rows_whole(batch);
        for (size_t row = 0; row < batch->row_count; row++) {
            uint64_t number = number_of_row(batch, row);
            assert_true(number >= least && bin_of(number, bin_count) == bin);
            least = number + 1;
        }
    }
    mdr_stream_close(stream);
    assert_int_equal(mdr_spool_rows(spool, bin), count);
    assert_in_range(mdr_spool_bytes(spool, bin), count * 20, count * 400);
    return count;
}

static void bins_keep_their_rows_in_order(void **state) {
    (void)state;
    static const struct {
        size_t bin_count;
        uint64_t memory_bytes;
    } cases[] = {{1, 0}, {1, MDR_GIB}, {3, 8 * MDR_MIB}, {50000, 4 * MDR_MIB}};
    mdr_error err;
    mdr_store *store = open_store(NULL);
    for (size_t i = 0; i < MDR_COUNT_OF(cases); i++) {
        mdr_spool *spool;
        assert_ok(fill_spool(&spool, store, cases[i].bin_count, cases[i].memory_bytes, &err));
        size_t total = 0;
        for (size_t bin = 0; bin <= mdr_spool_bin_count(spool); bin++)
            total += check_bin(spool, bin, cases[i].bin_count);
        assert_int_equal(total, BATCH_ROWS * BATCH_COUNT);
        mdr_spool_close(spool);
    }
    mdr_store_close(store);
}

static void the_disk_is_needed_only_past_the_budget(void **state) {
    (void)state;
    mdr_error err;
    mdr_store *store = open_store("/nonexistent/meander");
    mdr_spool *spool;
    assert_ok(fill_spool(&spool, store, 3, 64 * MDR_MIB, &err));
    mdr_spool_close(spool);
    assert_fails(fill_spool(&spool, store, 3, 8 * MDR_MIB, &err), MDR_IO, "--temp-dir");
    mdr_spool_close(spool);
    mdr_store_close(store);
}

typedef struct {
    mdr_store *store;
    mdr_batch batch;
} spool_input;

static mdr_status spill_and_read(void *state, mdr_error *err) {
    spool_input *input = state;
    mdr_status status;
    mdr_spool *spool = NULL;
    mdr_stream *stream = NULL;
    mdr_batch *batch;
    MDR_CHECK(mdr_spool_open(&spool, input->store, input->batch.schema, 0, err));
    MDR_CHECK(mdr_spool_add(spool, &input->batch, NULL, err));
    MDR_CHECK(mdr_spool_seal(spool, err));
    MDR_CHECK(mdr_spool_read(&stream, spool, 0, err));
    MDR_CHECK(mdr_stream_next(stream, &batch, err));
    assert_int_equal(batch->row_count, input->batch.row_count);
cleanup:
    mdr_stream_close(stream);
    mdr_spool_close(spool);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    spool_input input = {open_store(NULL), numbered_batch()};
    fill_numbered(&input.batch, 0, 500);
    sweep_allocations(spill_and_read, &input);
    mdr_batch_free(&input.batch);
    mdr_store_close(input.store);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(bins_keep_their_rows_in_order),
                                       cmocka_unit_test(the_disk_is_needed_only_past_the_budget),
                                       cmocka_unit_test(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
