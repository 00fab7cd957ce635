#include "parquet/read/fetch.h"

#include <stdlib.h>

#define LEAST_ALLOWANCE (256 * MDR_KIB)
#define MOST_ALLOWANCE (16 * MDR_MIB)
#define LEAST_WINDOW (2 * MDR_KIB)

uint64_t mdr_fetch_allowance(const mdr_file *file) {
    uint64_t gaps = 8 * MDR_MIN(mdr_file_read_gap(file), MOST_ALLOWANCE / 8);
    return MDR_MAX(gaps, LEAST_ALLOWANCE);
}

size_t mdr_fetch_window_bytes(const mdr_file *file, size_t column_count) {
    return (size_t)MDR_MAX(mdr_fetch_allowance(file) / MDR_MAX(column_count, 1), LEAST_WINDOW);
}

static int by_offset(const void *a, const void *b) {
    uint64_t x = ((const mdr_file_span *)a)->offset, y = ((const mdr_file_span *)b)->offset;
    return (x > y) - (x < y);
}

/* Reads through the gaps that are cheap, until they add up to an allowance of their own. */
static void join_spans(mdr_fetcher *fetcher, size_t count) {
    mdr_file_span *spans = fetcher->spans.items;
    uint64_t cheap = mdr_file_read_gap(fetcher->file), waste = mdr_fetch_allowance(fetcher->file);
    qsort(spans, count, sizeof *spans, by_offset);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t end = spans[last].offset + spans[last].size;
        uint64_t gap = spans[i].offset > end ? spans[i].offset - end : 0;
        if (gap > MDR_MIN(cheap, waste)) {
            spans[++last] = spans[i];
            continue;
        }
        waste -= gap;
        spans[last].size = MDR_MAX(end, spans[i].offset + spans[i].size) - spans[last].offset;
    }
    fetcher->spans.count = last + 1;
}

mdr_status mdr_fetcher_preload(mdr_fetcher *fetcher, const mdr_file_span *spans, size_t count,
                               mdr_error *err) {
    fetcher->spans.count = 0;
    if (!count) return MDR_OK;
    if (!MDR_ARRAY_RESERVE(&fetcher->spans, count) || !MDR_ARRAY_RESERVE(&fetcher->places, count))
        return mdr_no_memory(err);
    memcpy(fetcher->spans.items, spans, count * sizeof *spans);
    join_spans(fetcher, count);
    size_t total = 0;
    for (size_t i = 0; i < fetcher->spans.count; i++) {
        fetcher->places.items[i] = total;
        total += (size_t)fetcher->spans.items[i].size;
    }
    if (!mdr_buffer_reset(&fetcher->preloaded, total)) return mdr_no_memory(err);
    for (size_t i = 0; i < fetcher->spans.count; i++) {
        mdr_file_span span = fetcher->spans.items[i];
        MDR_TRY(mdr_file_read(fetcher->file, span.offset,
                              fetcher->preloaded.data + fetcher->places.items[i], (size_t)span.size,
                              err));
    }
    return MDR_OK;
}

void mdr_fetcher_free(mdr_fetcher *fetcher) {
    mdr_free(fetcher->spans.items);
    mdr_free(fetcher->places.items);
    mdr_buffer_free(&fetcher->preloaded);
}

/* What `data`, which holds `held`, has from `offset` on. */
static mdr_bytes part_from(const uint8_t *data, mdr_file_span held, uint64_t offset) {
    if (offset < held.offset || offset - held.offset >= held.size) return (mdr_bytes){0};
    return (mdr_bytes){data + (offset - held.offset), (size_t)(held.offset + held.size - offset)};
}

static mdr_bytes find_preloaded(const mdr_fetcher *fetcher, uint64_t offset) {
    if (!fetcher->spans.count) return (mdr_bytes){0};
    size_t low = 0;
    for (size_t high = fetcher->spans.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(fetcher->spans.items[middle].offset <= offset ? &low : &high) = middle;
    }
    return part_from(fetcher->preloaded.data + fetcher->places.items[low],
                     fetcher->spans.items[low], offset);
}

mdr_status mdr_fetch(mdr_fetcher *fetcher, mdr_window *window, mdr_file_span span,
                     uint64_t useful_end, mdr_buffer *spare, mdr_bytes *out, mdr_error *err) {
    *out = find_preloaded(fetcher, span.offset);
    if (out->data && out->size >= span.size) return MDR_OK;
    mdr_bytes held = *out = part_from(
        window->bytes.data, (mdr_file_span){window->offset, window->bytes.size}, span.offset);
    if (held.data && held.size >= span.size) return MDR_OK;

    uint64_t end = span.offset + span.size;
    bool is_large = span.size > fetcher->window_bytes;
    uint64_t reach = (is_large ? end : span.offset) + fetcher->window_bytes;
    size_t size = (size_t)(MDR_MAX(end, MDR_MIN(reach, useful_end)) - span.offset);
    mdr_buffer *target = is_large ? spare : &window->bytes;
    mdr_buffer_clear(target);
    if (!is_large && held.data && target->data) memmove(target->data, held.data, held.size);
    if (!mdr_buffer_reserve(target, size)) return mdr_no_memory(err);
    if (is_large && held.data) memcpy(target->data, held.data, held.size);
    mdr_buffer_clear(&window->bytes);
    MDR_TRY(mdr_file_read(fetcher->file, span.offset + held.size, target->data + held.size,
                          size - held.size, err));
    target->size = size;
    *out = (mdr_bytes){target->data, size};
    window->offset = is_large ? end : span.offset;
    if (is_large) mdr_buffer_append(&window->bytes, spare->data + span.size, size - span.size);
    return mdr_buffer_status(&window->bytes, err);
}
