/* Passing a run's dealt rows on, as the commits that replace its files do. */
#include "base/system.h"
#include "base/text.h"
#include "check.h"
#include "layout/tags.h"
#include "layout/tiers.h"
#include "table/succession.h"

static mdr_data_file file_of(char run, int64_t rows, uint64_t dealt_rows, mdr_arena *arena) {
    mdr_placement placement = {.revision = 1, .tier = {true, 3, 1000000, dealt_rows}};
    memset(placement.run, run, MDR_RUN_ID_SIZE - 1);
    mdr_data_file file = {"file", .row_count = rows};
    assert_true(mdr_placement_to_tags(&file.tags, &placement, arena));
    return file;
}

static void offer(mdr_succession *succession, char run, int64_t rows) {
    mdr_arena arena = {0};
    mdr_data_file file = file_of(run, rows, 0, &arena);
    bool is_kept;
    assert_int_equal(mdr_succession_offer(succession, &file, &is_kept, NULL), MDR_OK);
    assert_true(is_kept);
    mdr_arena_free(&arena);
}

static void replace(mdr_succession *succession, char run, uint64_t dealt_rows) {
    mdr_arena arena = {0};
    mdr_data_file file = file_of(run, 1, dealt_rows, &arena);
    assert_int_equal(mdr_succession_replace(succession, &file, NULL), MDR_OK);
    mdr_arena_free(&arena);
}

static uint64_t dealt_rows_of(const mdr_succession *succession, size_t successor) {
    mdr_placement placement;
    assert_true(
        mdr_placement_from_tags(&placement, succession->successors.items[successor].file.tags));
    return placement.tier.dealt_rows;
}

static void successors_divide_the_count_of_their_own_run(void **state) {
    (void)state;
    mdr_succession succession = {0};
    offer(&succession, 'a', 30);
    replace(&succession, 'a', 100);
    replace(&succession, 'b', 7);
    offer(&succession, 'b', 5000);
    offer(&succession, 'a', 10);
    offer(&succession, 'c', 10);
    replace(&succession, 'a', 300);
    assert_int_equal(mdr_succession_settle(&succession, NULL), MDR_OK);
    const uint64_t expected[] = {300, 7, 100, 0};
    for (size_t i = 0; i < MDR_COUNT_OF(expected); i++)
        assert_int_equal(dealt_rows_of(&succession, i), expected[i]);
    mdr_succession_free(&succession);
}

static void every_successor_gets_some_or_none_does(void **state) {
    (void)state;
    uint64_t random = 1;
    for (int round = 0; round < 500; round++) {
        mdr_succession succession = {0};
        uint64_t dealt_rows = 1 + mdr_random_next(&random) % 20, sum = 0;
        size_t count = 1 + mdr_random_next(&random) % 8;
        replace(&succession, 'a', dealt_rows);
        for (size_t i = 0; i < count; i++)
            offer(&succession, 'a', (int64_t)1 << mdr_random_next(&random) % 30);
        assert_int_equal(mdr_succession_settle(&succession, NULL), MDR_OK);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(dealt_rows_of(&succession, i) > 0, dealt_rows >= count);
            sum += dealt_rows_of(&succession, i);
        }
        assert_int_equal(sum, dealt_rows >= count ? dealt_rows : 0);
        mdr_succession_free(&succession);
    }
}

static void the_tiers_chances_come_to_the_fraction(void **state) {
    (void)state;
    const double shares[MDR_TIER_COUNT] = {1.0 / 512, 7.0 / 512, 7.0 / 64, 7.0 / 8};
    for (int step = 1; step <= 2000; step++) {
        double fraction = step / 2000.0, total = 0;
        for (unsigned tier = 0; tier < MDR_TIER_COUNT; tier++)
            total += shares[tier] * mdr_tier_chance(tier, fraction);
        assert_true(total > fraction - 1e-12 && total < fraction + 1e-12);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(successors_divide_the_count_of_their_own_run),
        cmocka_unit_test(every_successor_gets_some_or_none_does),
        cmocka_unit_test(the_tiers_chances_come_to_the_fraction)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
