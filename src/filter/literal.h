/* Giving a literal the type of the column that it is compared with. */
#ifndef MDR_FILTER_LITERAL_H
#define MDR_FILTER_LITERAL_H

#include "column/value.h"
#include "filter/syntax.h"

typedef struct {
    mdr_value value; /* Bytes, in the arena; or the key of the last value not above the literal. */
    bool exact;      /* False when the literal lies between that key and the next. */
} mdr_literal;

/* MDR_INVALID when it is no value of that kind, and MDR_NOMEM; neither comes with a message.
 * `widen_floats` compares a float with a fraction as doubles. */
mdr_status mdr_literal_read(mdr_literal *out, const mdr_syntax *syntax, mdr_type type,
                            bool widen_floats, mdr_arena *arena);

#endif
