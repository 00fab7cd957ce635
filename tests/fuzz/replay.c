/* Runs a target on the files that are named, without libFuzzer. */
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        printf("%s\n", arguments[i]);
        FILE *file = fopen(arguments[i], "rb");
        REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
        long size = ftell(file);
        REQUIRE(size >= 0 && fseek(file, 0, SEEK_SET) == 0);
        uint8_t *data = mdr_malloc((size_t)size);
        REQUIRE(data && fread(data, 1, (size_t)size, file) == (size_t)size);
        fclose(file);
        LLVMFuzzerTestOneInput(data, (size_t)size);
        mdr_free(data);
    }
    return 0;
}
