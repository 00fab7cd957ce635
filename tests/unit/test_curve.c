/* The key function is part of the format; these are the vectors of docs/format.md. */
#include "base/system.h"
#include "check.h"
#include "layout/curve.h"

typedef uint16_t rank_block[MDR_MAX_INDEX_COLUMNS][MDR_CURVE_BLOCK];

static void keys_match_the_vectors(void **state) {
    (void)state;
    static const struct {
        mdr_curve curve;
        unsigned bits, count;
        uint16_t ranks[MDR_MAX_INDEX_COLUMNS];
        uint64_t key;
    } vectors[] = {
        {MDR_CURVE_HILBERT, 7, 1, {100}, 0xc800000000000000},
        {MDR_CURVE_HILBERT, 2, 2, {3, 0}, 0xf000000000000000},
        {MDR_CURVE_HILBERT, 2, 2, {1, 2}, 0x7000000000000000},
        {MDR_CURVE_ZORDER, 2, 2, {1, 2}, 0x6000000000000000},
        {MDR_CURVE_HILBERT, 5, 3, {5, 10, 20}, 0x3d72000000000000},
        {MDR_CURVE_HILBERT, 16, 3, {65535, 1, 32768}, 0xdffffffffffe0000},
        {MDR_CURVE_ZORDER, 16, 3, {65535, 1, 32768}, 0xb249249249260000},
        {MDR_CURVE_HILBERT, 7, 8, {1, 2, 4, 8, 16, 32, 64, 127}, 0x02fe82bea2aeaa00},
    };
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        rank_block ranks = {{0}};
        uint64_t keys[MDR_CURVE_BLOCK];
        for (size_t column = 0; column < vectors[i].count; column++)
            ranks[column][0] = vectors[i].ranks[column];
        mdr_curve_keys(vectors[i].curve, vectors[i].count, vectors[i].bits, ranks, keys);
        assert_int_equal(keys[0], vectors[i].key);
    }
}

static void random_keys(mdr_curve curve, unsigned count, unsigned bits, uint64_t *keys) {
    rank_block ranks;
    uint64_t seed = count * 100 + bits;
    for (size_t column = 0; column < count; column++)
        for (size_t row = 0; row < MDR_CURVE_BLOCK; row++)
            ranks[column][row] = (uint16_t)(mdr_random_next(&seed) >> (64 - bits));
    mdr_curve_keys(curve, count, bits, ranks, keys);
}

static void vector_and_portable_keys_agree(void **state) {
    (void)state;
    for (mdr_curve curve = MDR_CURVE_HILBERT; curve <= MDR_CURVE_ZORDER; curve++) {
        for (unsigned count = 1; count <= MDR_MAX_INDEX_COLUMNS; count++) {
            for (unsigned bits = 1; bits <= 16 && bits * count <= 64; bits++) {
                uint64_t portable[MDR_CURVE_BLOCK], fast[MDR_CURVE_BLOCK];
                mdr_allow_avx2(false);
                random_keys(curve, count, bits, portable);
                mdr_allow_avx2(true);
                random_keys(curve, count, bits, fast);
                assert_memory_equal(portable, fast, sizeof fast);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(keys_match_the_vectors),
                                       cmocka_unit_test(vector_and_portable_keys_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
