/* Checks what loading a snapshot did not read or compare: older commits, and its checkpoint. */
#ifndef MDR_TABLE_AUDIT_H
#define MDR_TABLE_AUDIT_H

#include "table/snapshot.h"

/* `note` gets the outcome of each check, explained in `err`, which is not NULL. The audit goes on
 * while it returns MDR_OK. */
typedef mdr_status (*mdr_audit_note)(void *state, mdr_status outcome, mdr_error *err);
mdr_status mdr_snapshot_audit(const mdr_snapshot *snapshot, mdr_audit_note note, void *state,
                              mdr_error *err);

#endif
