/* Space-filling curves: from a rank in each index column to one 64-bit key. */
#ifndef MDR_LAYOUT_CURVE_H
#define MDR_LAYOUT_CURVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MDR_MAX_INDEX_COLUMNS 8
#define MDR_CURVE_BLOCK 256 /* Rows that are keyed at once. */

typedef enum { MDR_CURVE_HILBERT, MDR_CURVE_ZORDER } mdr_curve;

const char *mdr_curve_name(mdr_curve curve);
bool mdr_curve_parse(const char *name, mdr_curve *curve);

/* Fills a whole block of keys, and destroys the ranks. Ranks have `bits` bits, at most 16 and at
 * most 64 / column_count. A key's bits stand at its high end. */
void mdr_curve_keys(mdr_curve curve, unsigned column_count, unsigned bits,
                    uint16_t (*ranks)[MDR_CURVE_BLOCK], uint64_t *keys);

#endif
