/* Reads actions from lines of JSON, a window at a time. */
#ifndef MDR_DELTA_COMMIT_READER_H
#define MDR_DELTA_COMMIT_READER_H

#include "delta/actions.h"
#include "storage/store.h"

/* `size` may be MDR_SIZE_UNKNOWN. Each action is lent for its visit. Neither call polls for
 * cancellation, since a writer must be able to learn how its commit ended. MDR_NOT_FOUND when the
 * file is missing. */
mdr_status mdr_json_actions_visit(mdr_store *store, const char *location, uint64_t size,
                                  mdr_action_visitor visit, void *state, mdr_error *err);
mdr_status mdr_commit_visit(mdr_store *store, const char *root, int64_t version, uint64_t size,
                            mdr_action_visitor visit, void *state, mdr_error *err);

#endif
