#include "table/outline.h"

#include "table/transaction_state.h"

static mdr_outline outline_of(const mdr_snapshot *snapshot, const mdr_metadata *metadata) {
    return (mdr_outline){snapshot->name,
                         snapshot->version,
                         metadata->schema,
                         metadata->partition_columns.items,
                         metadata->partition_columns.count,
                         snapshot->field_match,
                         metadata->configuration};
}

mdr_outline mdr_snapshot_outline(const mdr_snapshot *snapshot) {
    return outline_of(snapshot, &snapshot->log->metadata);
}

mdr_outline mdr_transaction_outline(const mdr_transaction *transaction) {
    return outline_of(transaction->snapshot, &transaction->metadata);
}
