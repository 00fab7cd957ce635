/* What the fuzz targets share. Each fuzz_NAME.c defines fuzz(). It is linked with libFuzzer to
 * search, and with replay.c to run the inputs that once failed.
 *
 * Beyond what the sanitizers see, an input fails when it makes the library ask for a huge block,
 * run out of memory, or give an error that is not one line of UTF-8. */
#ifndef MDR_TESTS_FUZZ_HARNESS_H
#define MDR_TESTS_FUZZ_HARNESS_H

#include "column/batch.h"
#include "memory_files.h"
#include "table/table.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
/* Whether a call, which takes `&fuzz_error`, succeeded. */
#define SUCCEEDS(call) fuzz_succeeded(call)

void fuzz(mdr_bytes input);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Every location of the session is in memory_files.h. All of these last for one input. */
extern mdr_session *fuzz_session;
extern mdr_table *fuzz_table; /* At /t. */
extern mdr_arena fuzz_arena;
extern mdr_error fuzz_error;

_Noreturn void fuzz_fail(const char *file, int line, const char *what);
bool fuzz_succeeded(mdr_status status);

const char *fuzz_text(mdr_bytes bytes); /* A copy in a block of exactly its size, and a NUL. */
const char *fuzz_take_line(mdr_bytes *bytes); /* The same for the first line, which it removes. */

/* Rows with a column of every type, with nulls and extreme values. */
const mdr_batch *fuzz_rows(void);

void fuzz_use_bounds(mdr_type type, const mdr_bounds *bounds);
/* Spells the first batches as text, exports them to Arrow, and closes the stream. */
void fuzz_drain(mdr_stream *stream);
/* Reads `bytes` as `append` would: into the types that it infers, and into those of fuzz_rows(). */
void fuzz_text_input(mdr_bytes bytes, const char *format);
/* Reads the log under /t and all that its actions hold. */
void fuzz_log(void);

#endif
