#include "rewrite/sort/codebook.h"

#include <pthread.h>

#define MAX_ENTRIES 65536
#define ENTRY_OVERHEAD 80 /* In the map, the offsets, and each thread's hashes and marks. */

typedef struct {
    mdr_map codes;
    uint64_t bytes;
    bool has_given_up;
} column_book;

struct mdr_codebook {
    size_t leaf_count;
    uint64_t column_bytes; /* Each column's share of the memory. */
    pthread_mutex_t lock;  /* Guards the next two. */
    column_book *columns;
    mdr_dictionary **dictionaries;
};

mdr_status mdr_codebook_open(mdr_codebook **out, const mdr_schema *schema, uint64_t memory_bytes,
                             mdr_error *err) {
    *out = NULL;
    mdr_codebook *codebook = mdr_calloc(1, sizeof *codebook);
    if (!codebook) return mdr_no_memory(err);
    pthread_mutex_init(&codebook->lock, NULL);
    codebook->columns = mdr_calloc(schema->leaf_count, sizeof *codebook->columns);
    codebook->dictionaries = mdr_calloc(schema->leaf_count, sizeof *codebook->dictionaries);
    if (!codebook->columns || !codebook->dictionaries) {
        mdr_codebook_close(codebook);
        return mdr_no_memory(err);
    }
    codebook->leaf_count = schema->leaf_count;
    size_t string_columns = 0;
    for (size_t leaf = 0; leaf < schema->leaf_count; leaf++)
        string_columns += mdr_type_is_bytes(schema->leaves[leaf]->type);
    codebook->column_bytes = memory_bytes / MDR_MAX(string_columns, 1);
    *out = codebook;
    return MDR_OK;
}

void mdr_codebook_close(mdr_codebook *codebook) {
    if (!codebook) return;
    for (size_t leaf = 0;
         codebook->columns && codebook->dictionaries && leaf < codebook->leaf_count; leaf++) {
        mdr_map_free(&codebook->columns[leaf].codes);
        mdr_dictionary_release(codebook->dictionaries[leaf]);
    }
    pthread_mutex_destroy(&codebook->lock);
    mdr_free(codebook->columns);
    mdr_free(codebook->dictionaries);
    mdr_free(codebook);
}

mdr_dictionary *const *mdr_codebook_dictionaries(const mdr_codebook *codebook) {
    return codebook->dictionaries;
}

static mdr_status learn(mdr_codebook *codebook, size_t leaf, const mdr_dictionary *from,
                        mdr_translation *translation, mdr_error *err) {
    column_book *column = &codebook->columns[leaf];
    mdr_dictionary **book = &codebook->dictionaries[leaf];
    mdr_buffer_clear(&translation->codes);
    translation->is_refused = false;
    if (from == *book) return MDR_OK;
    column->has_given_up |=
        from->count > MAX_ENTRIES || from->bytes.size > codebook->column_bytes / 2;
    if (!column->has_given_up && !*book)
        MDR_TRY(mdr_allocated(*book = mdr_dictionary_create(), err));
    for (size_t i = 0; i < from->count && !column->has_given_up; i++) {
        mdr_bytes entry = mdr_dictionary_entry(from, i);
        size_t *code = mdr_map_entry(&column->codes, entry);
        if (!code) return mdr_no_memory(err);
        if (*code == MDR_NONE) {
            MDR_TRY(mdr_dictionary_add(*book, entry, err));
            *code = (*book)->count - 1;
            column->bytes += 2 * entry.size + ENTRY_OVERHEAD;
            column->has_given_up = column->bytes > codebook->column_bytes || *code == MAX_ENTRIES;
        }
        mdr_buffer_append(&translation->codes, &(uint32_t){(uint32_t)*code}, sizeof(uint32_t));
    }
    if (column->has_given_up) mdr_map_free(&column->codes);
    translation->is_refused = column->has_given_up;
    return mdr_buffer_status(&translation->codes, err);
}

mdr_status mdr_codebook_translate(mdr_codebook *codebook, size_t leaf, mdr_vector *vector,
                                  mdr_translation *last, const uint32_t **codes, mdr_error *err) {
    *codes = NULL;
    if (!vector->dictionary) return MDR_OK;
    if (last->dictionary_id != vector->dictionary->id) {
        pthread_mutex_lock(&codebook->lock);
        mdr_status status = learn(codebook, leaf, vector->dictionary, last, err);
        pthread_mutex_unlock(&codebook->lock);
        last->dictionary_id = status == MDR_OK ? vector->dictionary->id : 0;
        MDR_TRY(status);
    }
    if (last->is_refused) return mdr_vector_flatten(vector, err);
    if (last->codes.size) *codes = (const uint32_t *)last->codes.data;
    return MDR_OK;
}
