/* Reads the rows of one leaf, a chunk at a time and only forwards. Rows count from the group's
 * first. Errors name neither the file nor the column. */
#ifndef MDR_PARQUET_READ_COLUMN_H
#define MDR_PARQUET_READ_COLUMN_H

#include "parquet/read/pages.h"
#include "parquet/read/slots.h"

typedef struct {
    size_t leaf;
    mdr_page_walker pages;
    mdr_slot_decoder slots;
    uint64_t row;         /* How many rows have begun. */
    uint64_t slots_ahead; /* In the chunk's later pages; not kept with a page index. */
    /* The repetition levels of the page's next slots: those from `rep_at` on are still to come. */
    mdr_buffer rep;
    size_t rep_at, starts_ahead; /* The zeroes among those. */
} mdr_column_reader;

void mdr_column_init(mdr_column_reader *column, const mdr_parquet_file *file, size_t leaf,
                     mdr_read_context *context);
void mdr_column_free(mdr_column_reader *column);

/* Follows mdr_pages_start() on `pages`. */
void mdr_column_start(mdr_column_reader *column);

/* How much to read next. It covers only the rows that the pages at hand can vouch for. */
typedef struct {
    uint64_t rows, row_bytes;
} mdr_read_step;

/* Moves to `row`. Lowers the step's rows, though not to 0, and adds to its bytes. */
mdr_status mdr_column_seek(mdr_column_reader *column, uint64_t row, mdr_read_step *step,
                           mdr_error *err);
/* Adds the rows to `vector`, and about their size to *bytes. */
mdr_status mdr_column_read(mdr_column_reader *column, mdr_vector *vector, size_t row_count,
                           uint64_t *bytes, mdr_error *err);
/* After the group's last row: MDR_CORRUPT when the chunk has more. */
mdr_status mdr_column_check_end(const mdr_column_reader *column, mdr_error *err);

#endif
