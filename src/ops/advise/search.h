/* Looks for the best sets of candidate columns. */
#ifndef MDR_OPS_ADVISE_SEARCH_H
#define MDR_OPS_ADVISE_SEARCH_H

#include "ops/advise/simulate.h"

typedef struct {
    uint32_t members; /* A bit for each of the workload's candidates. */
    mdr_shares_read shares;
} mdr_column_set;

typedef MDR_ARRAY(mdr_column_set) mdr_column_sets;

/* Fills `sets`, which starts empty, with all that were tried, best first. They include `also`,
 * unless that is 0. */
mdr_status mdr_search_column_sets(mdr_column_sets *sets, const mdr_simulation *simulation,
                                  uint32_t also, mdr_error *err);

#endif
