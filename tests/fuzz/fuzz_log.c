/* The first commit of a log. */
#include "harness.h"

void fuzz(mdr_bytes input) {
    memory_files_add("/t/_delta_log/00000000000000000000.json", input);
    fuzz_log();
}
