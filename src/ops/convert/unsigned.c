#include "ops/convert/unsigned.h"

#include "parquet/footer.h"
#include "table/reader.h"

/* Only a footer tells these from true decimals, and a warning is not worth reading each again. */
enum { MOST_FILES = 8, UINT64_DIGITS = 20 };

static bool could_be_unsigned(const mdr_field *field) {
    return field->type.kind == MDR_TYPE_DECIMAL && field->type.precision == UINT64_DIGITS &&
           field->type.scale == 0;
}

static mdr_status check_file(bool *warned, const mdr_snapshot *snapshot, const mdr_data_file *entry,
                             mdr_error *err) {
    char *location;
    MDR_TRY(mdr_table_file_location(&location, snapshot, entry, err));
    mdr_parquet_file *file = NULL;
    mdr_status status = mdr_parquet_open(&file, mdr_store_plain(snapshot->store), location,
                                         entry->size, (mdr_properties){0}, err);
    for (size_t i = 0; status == MDR_OK && !*warned && i < file->schema->leaf_count; i++) {
        const mdr_field *leaf = file->schema->leaves[i];
        *warned = could_be_unsigned(leaf) && file->footer->columns[i].form == MDR_STORED_UNSIGNED;
        if (*warned)
            mdr_session_warn(snapshot->session,
                             "column \"%s\" is decimal(20,0) in the table but unsigned 64-bit in "
                             "%s; strict engines such as Polars refuse it until optimize rewrites "
                             "the file",
                             leaf->path, location);
    }
    mdr_parquet_close(file);
    mdr_free(location);
    return status;
}

mdr_status mdr_warn_of_unsigned(const mdr_snapshot *snapshot, const mdr_data_file *files,
                                size_t count, mdr_error *err) {
    size_t tries = 0;
    for (size_t i = 0; i < snapshot->data_schema->leaf_count; i++)
        if (could_be_unsigned(snapshot->data_schema->leaves[i])) tries = MDR_MIN(count, MOST_FILES);
    bool warned = false;
    for (size_t i = 0; i < tries && !warned; i++) {
        size_t index = i == 0 ? 0 : i * (count - 1) / (tries - 1);
        MDR_TRY(check_file(&warned, snapshot, &files[index], err));
    }
    return MDR_OK;
}
