/* Rows of every kind of vector whose content follows from their number, so that a list of numbers
 * is a model of any batch made from them. */
#ifndef MDR_TESTS_NUMBERED_ROWS_H
#define MDR_TESTS_NUMBERED_ROWS_H

#include "columns.h"

#define WORD_COUNT 50
enum { NUMBER_LEAF, CODED_LEAF };

static inline mdr_batch numbered_batch(void) {
    return batch_of(SCHEMA(LEAF("number", LONG), LEAF("coded", STRING), LEAF("text", STRING),
                           LEAF("flag", BOOLEAN), LEAF("small", SHORT),
                           NESTED("texts", LIST, LEAF("", BINARY)),
                           NESTED("prices", LIST, LEAF("", DECIMAL, 30, 2))));
}

static inline mdr_bytes word(uint64_t choice) {
    return mdr_bytes_of(&"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWX"[choice % WORD_COUNT]);
}

static inline void push_numbered_row(mdr_batch *batch, uint64_t number) {
    mdr_error err;
    uint64_t seed = number;
    mdr_value value = {.integer = number};
    assert_ok(mdr_vector_push(&batch->vectors[NUMBER_LEAF], 1, 0, &value, &err));
    for (size_t i = CODED_LEAF; i < batch->schema->leaf_count; i++) {
        mdr_vector *vector = &batch->vectors[i];
        size_t slots = vector->max_rep ? mdr_random_next(&seed) % 3 + 1 : 1;
        for (size_t slot = 0; slot < slots; slot++) {
            uint64_t choice = mdr_random_next(&seed) >> 1;
            uint8_t null_def = slots > 1 ? 2 : choice / 9 % vector->max_def;
            if (vector->width)
                value.integer = choice % (vector->width == 1 ? 2 : 30000);
            else
                value.bytes = word(choice);
            assert_ok(mdr_vector_push(vector, choice % 9 ? vector->max_def : null_def, slot > 0,
                                      &value, &err));
        }
    }
    batch->row_count++;
}

/* Replaces the rows of `batch`, and gives one column a dictionary of its own. */
static inline void fill_numbered(mdr_batch *batch, uint64_t first, size_t count) {
    mdr_error err;
    mdr_batch_clear(batch);
    for (size_t i = 0; i < count; i++) push_numbered_row(batch, first + i);
    mdr_vector *vector = &batch->vectors[CODED_LEAF];
    mdr_dictionary *dictionary = mdr_dictionary_create();
    for (size_t i = 0; i < WORD_COUNT; i++)
        assert_ok(mdr_dictionary_add(dictionary, word(i), &err));
    uint32_t *codes = (uint32_t *)vector->values.data;
    for (size_t i = 0; i < count; i++)
        codes[i] = (WORD_COUNT - (codes[i + 1] - codes[i])) % WORD_COUNT;
    vector->values.size = count * sizeof *codes;
    vector->bytes.size = 0;
    vector->dictionary = dictionary;
}

static inline uint64_t number_of_row(const mdr_batch *batch, size_t row) {
    return (uint64_t)mdr_vector_value(&batch->vectors[NUMBER_LEAF], row).integer;
}

/* Checks that each row has the content that goes with its number. */
static inline void assert_rows_whole(const mdr_batch *batch) {
    mdr_batch expected = batch_of(mdr_schema_retain(batch->schema));
    for (size_t row = 0; row < batch->row_count; row++)
        push_numbered_row(&expected, number_of_row(batch, row));
    for (size_t i = 0; i < batch->schema->leaf_count; i++) {
        const mdr_vector *got = &batch->vectors[i], *wanted = &expected.vectors[i];
        assert_int_equal(got->count, wanted->count);
        for (size_t slot = 0; slot < got->count; slot++) {
            assert_int_equal(mdr_vector_def(got, slot), mdr_vector_def(wanted, slot));
            assert_int_equal(mdr_vector_compare(got, slot, wanted, slot), 0);
            if (got->max_rep) assert_int_equal(got->rep.data[slot], wanted->rep.data[slot]);
        }
    }
    mdr_batch_free(&expected);
}

#endif
