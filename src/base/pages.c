/* Advice to the system about memory. It changes speed and footprint, never results. */
#define _DEFAULT_SOURCE /* madvise */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

void mdr_expect_filling(void *block, size_t size) {
#ifdef MADV_HUGEPAGE
    /* Whole pages, as advice on a part of a mapping splits it, and realloc() then has to copy. */
    size_t lead = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    if (size >= 2 << 20) madvise((char *)block - lead, lead + size, MADV_HUGEPAGE);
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
