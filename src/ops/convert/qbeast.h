/* Taking over the choices of a table that Qbeast indexed. */
#ifndef MDR_OPS_CONVERT_QBEAST_H
#define MDR_OPS_CONVERT_QBEAST_H

#include "table/snapshot.h"

/* Gives `layout` the columns of Qbeast's last revision, in `arena`, and its cube size unless
 * `layout` has one. Does nothing to a table without Qbeast's keys. */
mdr_status mdr_qbeast_layout(mdr_layout_options *layout, const mdr_snapshot *snapshot,
                             mdr_arena *arena, mdr_error *err);

#endif
