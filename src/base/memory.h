/* All of the library's allocation. Each function returns NULL when memory runs out. */
#ifndef MDR_BASE_MEMORY_H
#define MDR_BASE_MEMORY_H

#include <stdarg.h>

#include "base/error.h"

#define MDR_KIB ((uint64_t)1 << 10)
#define MDR_MIB ((uint64_t)1 << 20)
#define MDR_GIB ((uint64_t)1 << 30)

/* A size of zero still gives a block. */
void *mdr_malloc(size_t size);
void *mdr_calloc(size_t count, size_t size);
void *mdr_realloc(void *block, size_t size);
void mdr_free(void *block);
char *mdr_strdup(const char *text);
char *mdr_strndup(const char *text, size_t size); /* Copies exactly `size` bytes, and a NUL. */
char *mdr_format(const char *format, ...) MDR_PRINTF(1, 2);

/* For tests: while set, an allocation fails when `refuse` returns true. */
void mdr_memory_set_fault_hook(bool (*refuse)(size_t size));

/* A growable array. Start it zeroed; free `items` with mdr_free(). */
#define MDR_ARRAY(type)                                                                            \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }
/* Both give false when memory runs out. They evaluate `array` more than once. */
#define MDR_ARRAY_RESERVE(array, wanted)                                                           \
    mdr_array_grow(&(array)->items, &(array)->capacity, (wanted), sizeof *(array)->items)
#define MDR_ARRAY_PUSH(array, ...)                                                                 \
    (MDR_ARRAY_RESERVE(array, (array)->count + 1) &&                                               \
     ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))
bool mdr_array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);

/* Many small blocks that are freed together. Start it zeroed. One thread at a time. */
typedef struct {
    struct mdr_arena_block *newest;
} mdr_arena;

void *mdr_arena_alloc(mdr_arena *arena, size_t count, size_t size); /* Zeroed, 16-byte aligned. */
char *mdr_arena_copy(mdr_arena *arena, const void *data, size_t size); /* Adds a NUL; unaligned. */
char *mdr_arena_strdup(mdr_arena *arena, const char *text);
char *mdr_arena_format(mdr_arena *arena, const char *format, ...) MDR_PRINTF(2, 3);
void mdr_arena_absorb(mdr_arena *arena, mdr_arena *other); /* Takes over all of other's blocks. */
void mdr_arena_free(mdr_arena *arena);                     /* Leaves it empty and usable. */

#endif
