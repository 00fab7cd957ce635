/* Our Snappy decoder must agree with the library's. */
#include <snappy-c.h>

#include "harness.h"
#include "parquet/read/snappy.h"

void fuzz(mdr_bytes input) {
    const char *data = (const char *)input.data;
    size_t size = 100;
    snappy_uncompressed_length(data, input.size, &size);
    size = MDR_MIN(size, MDR_MIB);
    uint8_t *ours = mdr_malloc(size), *theirs = mdr_malloc(size);
    size_t made = size;
    bool is_sound = snappy_uncompress(data, input.size, (char *)theirs, &made) == SNAPPY_OK;
    REQUIRE(mdr_snappy_decompress(input, ours, size) == is_sound);
    REQUIRE(!is_sound || memcmp(ours, theirs, size) == 0);
    mdr_free(ours);
    mdr_free(theirs);
}
