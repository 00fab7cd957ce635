/* Checkpoints: a log's whole state at one version, as Parquet. */
#ifndef MDR_DELTA_CHECKPOINT_H
#define MDR_DELTA_CHECKPOINT_H

#include "delta/listing.h"
#include "delta/log.h"

/* Visits the actions of a classic, multi-part or V2 checkpoint and of its sidecars. `parts` is what
 * mdr_log_find_checkpoint() gave. */
mdr_status mdr_checkpoint_visit(mdr_store *store, const char *root, const mdr_log_file *parts,
                                mdr_action_visitor visit, void *state, mdr_error *err);

bool mdr_checkpoint_is_due(mdr_properties configuration, int64_t version);
/* Writes a classic checkpoint, which every protocol allows, unless that version has one. */
mdr_status mdr_checkpoint_write(mdr_store *store, const char *root, const mdr_log_state *log,
                                mdr_error *err);

#endif
