/* The faults that one part of a verification finds. */
#ifndef MDR_OPS_VERIFY_FINDINGS_H
#define MDR_OPS_VERIFY_FINDINGS_H

#include <meander/verify.h>

#include "base/memory.h"

/* Start it zeroed, but for `path`. One thread at a time. */
typedef struct {
    const char *path; /* Of the data file that they are about, or NULL. Borrowed. */
    MDR_ARRAY(mdr_fault) faults;
    mdr_arena arena;
} mdr_findings;

/* Records the outcome of a check: MDR_CORRUPT becomes a fault with the message in `err`, which is
 * not NULL, and then MDR_OK. Any other status is passed on, as it says nothing about the table. */
mdr_status mdr_findings_note(mdr_findings *findings, const char *kind, mdr_status status,
                             mdr_error *err);
#define mdr_findings_add(findings, kind, err, ...)                                                 \
    mdr_findings_note((findings), (kind), mdr_fail((err), MDR_CORRUPT, __VA_ARGS__), (err))

void mdr_findings_free(mdr_findings *findings);

#endif
