/* Checks that decoded levels describe lists and maps that can exist, which later code relies on. */
#ifndef MDR_PARQUET_READ_SHAPE_H
#define MDR_PARQUET_READ_SHAPE_H

#include "column/batch.h"

/* Whether every slot that continues a list finds that list with an entry, and gives it another. */
bool mdr_shape_is_sound(const mdr_field *leaf, const mdr_vector *vector);

/* Whether two leaves of one schema, for the same rows, agree on the lists and maps around both. */
bool mdr_shapes_agree(const mdr_field *a, const mdr_vector *a_vector, const mdr_field *b,
                      const mdr_vector *b_vector);

#endif
