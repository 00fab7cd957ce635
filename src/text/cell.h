/* One token as a value of a primitive column. Errors name the column, but not the line. */
#ifndef MDR_TEXT_CELL_H
#define MDR_TEXT_CELL_H

#include "column/value.h"
#include "text/inference.h"

/* What the columns of one file share. Set the first two fields and zero the rest. */
typedef struct {
    mdr_text_file *file;
    const mdr_schema *schema;
    mdr_inference *whole_file; /* Made when a value first has two readings. */
    bool failed_elsewhere;     /* The error is about another line, which it names. */
    mdr_buffer bytes;
} mdr_cell_reader;

void mdr_cell_reader_free(mdr_cell_reader *reader);

/* `conventions` are the column's own, and narrow as values are read. The token is no JSON null.
 * Bytes are lent until the next call. */
mdr_status mdr_cell_read(mdr_cell_reader *reader, const mdr_field *field,
                         mdr_conventions *conventions, const mdr_token *token, mdr_value *value,
                         bool *is_null, mdr_error *err);

/* The error for a token that is no value of the field. */
mdr_status mdr_cell_refuse(const mdr_field *field, const mdr_token *token, const char *advice,
                           mdr_error *err);

#endif
