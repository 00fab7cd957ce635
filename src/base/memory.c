#include "base/memory.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool (*_Atomic fault_hook)(size_t size);

void mdr_memory_set_fault_hook(bool (*refuse)(size_t size)) {
    atomic_store(&fault_hook, refuse);
}

static bool refused(size_t size) {
    bool (*refuse)(size_t) = atomic_load_explicit(&fault_hook, memory_order_relaxed);
    return size > PTRDIFF_MAX || (refuse && refuse(size));
}

void *mdr_malloc(size_t size) {
    return refused(size) ? NULL : malloc(size ? size : 1);
}

void *mdr_calloc(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || refused(total)) return NULL;
    return calloc(1, total ? total : 1);
}

void *mdr_realloc(void *block, size_t size) {
    return refused(size) ? NULL : realloc(block, size ? size : 1);
}

void mdr_free(void *block) {
    free(block);
}

static char *copy_terminated(char *copy, const void *data, size_t size) {
    if (!copy) return NULL;
    if (size) memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *mdr_strndup(const char *text, size_t size) {
    return copy_terminated(mdr_malloc(size + 1), text, size);
}

char *mdr_strdup(const char *text) {
    return mdr_strndup(text, strlen(text));
}

bool mdr_array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted <= *capacity) return true;
    size_t grown = MDR_MAX(wanted, *capacity + *capacity / 2 + 4), bytes;
    if (__builtin_mul_overflow(grown, item_size, &bytes)) return false;
    void *items = mdr_realloc(*(void **)items_address, bytes);
    if (!items) return false;
    *(void **)items_address = items;
    *capacity = grown;
    return true;
}

enum { FIRST_BLOCK_BYTES = 2048, LARGEST_BLOCK_BYTES = 1 << 20 };

struct mdr_arena_block {
    struct mdr_arena_block *older;
    size_t used, capacity;
    _Alignas(16) uint8_t data[];
};

static void *arena_take(mdr_arena *arena, size_t size, size_t alignment) {
    if (size > PTRDIFF_MAX) return NULL;
    struct mdr_arena_block *block = arena->newest;
    size_t start = block ? (block->used + alignment - 1) & ~(alignment - 1) : 0;
    if (!block || start + size > block->capacity) {
        size_t usual =
            block ? MDR_MIN(block->capacity * 2, LARGEST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;
        size_t capacity = MDR_MAX(size, usual);
        if (!(block = mdr_calloc(1, sizeof *block + capacity))) return NULL;
        block->older = arena->newest;
        block->capacity = capacity;
        arena->newest = block;
        start = 0;
    }
    block->used = start + size;
    return block->data + start;
}

void *mdr_arena_alloc(mdr_arena *arena, size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : arena_take(arena, total, 16);
}

char *mdr_arena_copy(mdr_arena *arena, const void *data, size_t size) {
    return copy_terminated(arena_take(arena, size + 1, 1), data, size);
}

char *mdr_arena_strdup(mdr_arena *arena, const char *text) {
    return mdr_arena_copy(arena, text, strlen(text));
}

/* Formats into `arena`, or into a block of its own when that is NULL. */
static char *format_list(mdr_arena *arena, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    if (length < 0) return NULL;
    size_t size = (size_t)length + 1;
    char *text = arena ? arena_take(arena, size, 1) : mdr_malloc(size);
    if (text) vsnprintf(text, size, format, arguments);
    return text;
}

char *mdr_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(NULL, format, arguments);
    va_end(arguments);
    return text;
}

char *mdr_arena_format(mdr_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(arena, format, arguments);
    va_end(arguments);
    return text;
}

void mdr_arena_absorb(mdr_arena *arena, mdr_arena *other) {
    if (!other->newest) return;
    struct mdr_arena_block *oldest = other->newest;
    while (oldest->older) oldest = oldest->older;
    oldest->older = arena->newest;
    arena->newest = other->newest;
    other->newest = NULL;
}

void mdr_arena_free(mdr_arena *arena) {
    while (arena->newest) {
        struct mdr_arena_block *block = arena->newest;
        arena->newest = block->older;
        mdr_free(block);
    }
}
