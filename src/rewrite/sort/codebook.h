/* One dictionary for each string column of a sort, into which the codes of every file's own are
 * translated. A column that has too many strings gives up, and moves them as bytes from then on. */
#ifndef MDR_REWRITE_SORT_CODEBOOK_H
#define MDR_REWRITE_SORT_CODEBOOK_H

#include "column/batch.h"

typedef struct mdr_codebook mdr_codebook; /* Many threads may translate at once. */

mdr_status mdr_codebook_open(mdr_codebook **out, const mdr_schema *schema, uint64_t memory_bytes,
                             mdr_error *err);
void mdr_codebook_close(mdr_codebook *codebook);

/* By leaf, or NULL for one. Use them only after the last new dictionary was translated. */
mdr_dictionary *const *mdr_codebook_dictionaries(const mdr_codebook *codebook);

/* One thread's memory of a leaf's last dictionary. Start it zeroed; free `codes`. */
typedef struct {
    uint64_t dictionary_id;
    bool is_refused;
    mdr_buffer codes;
} mdr_translation;

/* *codes gives the codebook's code for each of the vector's, or is NULL when they are the same. A
 * vector whose dictionary is refused is flattened. */
mdr_status mdr_codebook_translate(mdr_codebook *codebook, size_t leaf, mdr_vector *vector,
                                  mdr_translation *last, const uint32_t **codes, mdr_error *err);

#endif
