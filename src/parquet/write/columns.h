/* How the writer stores a schema: each leaf's physical form, and the footer's description. */
#ifndef MDR_PARQUET_WRITE_COLUMNS_H
#define MDR_PARQUET_WRITE_COLUMNS_H

#include "parquet/footer.h"
#include "parquet/write/thrift.h"

typedef struct {
    const mdr_field *leaf;
    mdr_physical_type physical;
    uint8_t fixed_size; /* Of FIXED_BYTES; else 0. */
    /* As stored: one below the leaf's for the parts of a variant, which Spark wants required. */
    uint8_t max_def;
    /* A void field that can be left out, because its siblings tell where their parent is null. */
    bool omitted;
} mdr_stored_column;

/* One for each leaf, or NULL without memory. The caller frees them. */
mdr_stored_column *mdr_stored_columns(const mdr_schema *schema);

void mdr_put_schema(mdr_struct_writer *writer, int field, const mdr_schema *schema,
                    const mdr_stored_column *columns);
void mdr_put_column_path(mdr_struct_writer *writer, int field, const mdr_field *leaf);

/* Puts a decimal, or a real of type float16, in the column's `fixed_size` bytes. */
void mdr_store_fixed(uint8_t *out, const mdr_stored_column *column, const mdr_value *value);

#endif
