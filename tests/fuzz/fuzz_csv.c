/* CSV, which may be compressed or in another encoding. */
#include "harness.h"

void fuzz(mdr_bytes input) {
    fuzz_text_input(input, "csv");
}
