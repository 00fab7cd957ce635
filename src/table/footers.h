/* What the footers of listed Parquet files say, for a table that has yet to log them. */
#ifndef MDR_TABLE_FOOTERS_H
#define MDR_TABLE_FOOTERS_H

#include "column/schema.h"
#include "source/data_file.h"
#include "source/walk.h"

/* Three arrays of `count`. Entries lack their partition values, which the caller sets. */
typedef struct {
    size_t count;
    mdr_source_file *sources;
    const mdr_schema **schemas; /* Neighbours with one schema mostly share the pointer. */
    mdr_data_file *entries;
    MDR_ARRAY(const mdr_schema *) owned;
} mdr_footers;

/* Reads each footer, in parallel, into `arena`. In a folder or glob, a file that is Parquet by
 * neither name nor first bytes is left out with a warning. Release `out` also on failure. */
mdr_status mdr_footers_read(mdr_footers *out, mdr_store *store, const mdr_listing *listing,
                            mdr_arena *arena, mdr_error *err);
void mdr_footers_release(mdr_footers *footers);

/* A schema, nullable throughout and without field ids, that holds the rows of all the files. */
mdr_status mdr_footers_unite(const mdr_schema **out, const mdr_footers *footers, mdr_error *err);

/* Where a file's own schema is not `data_schema`, reads its footer again to state its statistics
 * in that one. A file that also stores a partition column must agree with its folder. */
mdr_status mdr_footers_restate(mdr_footers *footers, mdr_store *store,
                               const mdr_schema *data_schema, mdr_arena *arena, mdr_error *err);

/* The field of `schema` that has the same names as `field` of another, ignoring case; or NULL. */
const mdr_field *mdr_field_namesake(const mdr_schema *schema, const mdr_field *field);

#endif
