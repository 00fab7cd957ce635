/* The inside of the public table handle. */
#ifndef MDR_TABLE_TABLE_H
#define MDR_TABLE_TABLE_H

#include <meander/table.h>

#include "storage/store.h"

struct mdr_table {
    mdr_session *session; /* Kept alive by `store`. */
    mdr_store *store;
    char *root; /* A resolved location, or a glob. */
    char *name; /* As the user gave it, for messages. */
};

/* Like mdr_table_open(), but nothing need be there yet. */
mdr_status mdr_table_locate(mdr_table **out, mdr_session *session, const char *location,
                            mdr_error *err);

#endif
