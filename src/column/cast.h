/* Converts the vectors of one leaf from one primitive type to another, for the adapter. */
#ifndef MDR_COLUMN_CAST_H
#define MDR_COLUMN_CAST_H

#include "column/adapter.h"

/* Set the first three fields and zero the rest. */
typedef struct {
    mdr_type from;
    const mdr_field *to;
    mdr_adapter_options options;
    uint64_t dictionary_id; /* The dictionary whose entries were converted last. */
    mdr_buffer entry_values, entry_is_valid;
} mdr_cast;

bool mdr_cast_is_allowed(const mdr_cast *cast);
/* True when both types hold a value in the same bits. Check the vector, then take it as it is. */
bool mdr_cast_keeps_bits(const mdr_cast *cast);
mdr_status mdr_cast_check(mdr_cast *cast, const mdr_vector *from, mdr_error *err);
/* Otherwise this fills the empty vector `to`. */
mdr_status mdr_cast_apply(mdr_cast *cast, mdr_vector *to, const mdr_vector *from, mdr_error *err);
void mdr_cast_free(mdr_cast *cast);

#endif
