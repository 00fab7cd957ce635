#include "ops/verify/findings.h"

mdr_status mdr_findings_note(mdr_findings *findings, const char *kind, mdr_status status,
                             mdr_error *err) {
    if (status != MDR_CORRUPT) return status;
    mdr_fault fault = {sizeof fault, kind, findings->path,
                       mdr_arena_strdup(&findings->arena, err->message)};
    return mdr_allocated(fault.message && MDR_ARRAY_PUSH(&findings->faults, fault), err);
}

void mdr_findings_free(mdr_findings *findings) {
    mdr_free(findings->faults.items);
    mdr_arena_free(&findings->arena);
}
