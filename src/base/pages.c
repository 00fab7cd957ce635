/* Advice to the system about memory. It changes speed and footprint, never results. */
#define _DEFAULT_SOURCE /* madvise */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/system.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

void mdr_expect_filling(void *block, size_t size) {
#ifdef MADV_HUGEPAGE
    const size_t huge_page = 2 << 20;
    size_t lead = -(uintptr_t)block % huge_page;
    if (size >= lead + huge_page)
        madvise((char *)block + lead, (size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
#else
    (void)block;
    (void)size;
#endif
}

void mdr_return_free_memory(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
