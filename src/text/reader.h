/* CSV and JSON Lines as batches. Errors name the line but not the file. */
#ifndef MDR_TEXT_READER_H
#define MDR_TEXT_READER_H

#include "column/batch.h"
#include "text/options.h"

/* A stream in exactly `schema`, whose fields match by name, ignoring case. What the schema lacks
 * is dropped, and what the text lacks is null. A CSV cell holds a nested value as JSON. The stream
 * borrows `file`. */
mdr_status mdr_text_read(mdr_stream **out, mdr_text_file *file, const mdr_schema *schema,
                         mdr_error *err);

/* For a file that has none of the expected columns, and would give rows of nulls. */
mdr_status mdr_refuse_unrelated_file(const char *first_column, mdr_error *err);

#endif
