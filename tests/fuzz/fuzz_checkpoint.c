/* A log that is one Parquet checkpoint. */
#include "harness.h"

void fuzz(mdr_bytes input) {
    memory_files_add("/t/_delta_log/00000000000000000003.checkpoint.parquet", input);
    fuzz_log();
}
