/* Files that were dropped into a table's folder. */
#ifndef MDR_TABLE_UNLOGGED_H
#define MDR_TABLE_UNLOGGED_H

#include "source/walk.h"
#include "table/snapshot.h"

/* Lists, in `arena`, the files that no version of the log has named and that Meander did not
 * write. One that is older than what remains of the log may have been removed by a forgotten
 * commit, and is left out with a warning. */
mdr_status mdr_list_unlogged(mdr_listing *out, const mdr_snapshot *snapshot, mdr_arena *arena,
                             mdr_error *err);

#endif
