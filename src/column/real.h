/* Exact conversion between binary reals and decimal digits, whatever the locale. */
#ifndef MDR_COLUMN_REAL_H
#define MDR_COLUMN_REAL_H

#include "column/type.h"

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} mdr_scientific;

/* The fewest digits that read back as `real`, which is finite and above zero. With `single`, they
 * are read back as a float. */
mdr_scientific mdr_real_shortest(double real, bool single);

/* The real nearest to digits * 10^exponent; infinity when that is too large. */
double mdr_real_from_integer(mdr_uint128 digits, int64_t exponent, bool single);
/* The same for ASCII digits on both sides of a point. */
double mdr_real_from_text(mdr_bytes whole, mdr_bytes fraction, int64_t exponent, bool single);

/* Writes `number` so that it ends just before `end`, with zeroes in front up to `min_digits`, and
 * gives its start. */
char *mdr_digits_before(char *end, mdr_uint128 number, size_t min_digits);

#endif
