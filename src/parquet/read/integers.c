#include "parquet/read/integers.h"

#include "base/system.h"
#include "parquet/read/kernels.h"
#include "parquet/thrift_reader.h"

static inline bool take_varint(mdr_bytes *bytes, uint64_t *value) {
    if (!bytes->size || bytes->data[0] >= 0x80) return mdr_bytes_take_varint(bytes, value);
    *value = *mdr_bytes_take(bytes, 1);
    return true;
}

static inline bool next_run(mdr_run_decoder *runs) {
    while (!runs->left) {
        uint64_t header;
        if (!take_varint(&runs->rest, &header) || header > UINT32_MAX) return false;
        size_t count = (size_t)(header >> 1);
        if (header & 1) {
            /* Some writers leave out the padding of the last group. */
            size_t size = MDR_MIN(count * runs->width, runs->rest.size);
            runs->left = size == count * runs->width ? count * 8 : size * 8 / runs->width;
            runs->packed = mdr_bytes_take(&runs->rest, size);
            runs->position = 0;
            continue;
        }
        unsigned size = (runs->width + 7) / 8;
        const uint8_t *value = mdr_bytes_take(&runs->rest, size);
        if (!value) return false;
        memcpy(&runs->value, value, sizeof runs->value);
        runs->value &= (uint32_t)(((uint64_t)1 << 8 * size) - 1);
        runs->packed = NULL;
        runs->left = count;
    }
    return true;
}

static inline void fill_32(uint32_t *out, uint32_t value, size_t count) {
    for (size_t i = 0; i < count; i += 8)
        for (size_t j = 0; j < 8; j++) out[i + j] = value;
}

/* `value_size` is a constant: 1, 4, or 0 to give nothing. */
MDR_ALWAYS_INLINE bool read_runs(mdr_run_decoder *runs, void *out, size_t value_size,
                                 size_t count) {
    for (size_t done = 0, step; done < count; done += step) {
        if (!next_run(runs)) return false;
        step = MDR_MIN(count - done, runs->left);
        if (value_size == 1 && runs->packed)
            mdr_unpack_8((uint8_t *)out + done, runs->packed, runs->position, step, runs->width);
        else if (value_size == 1)
            memset((uint8_t *)out + done, (int)runs->value, step);
        else if (value_size == 4 && runs->packed)
            mdr_unpack_32((uint32_t *)out + done, runs->packed, runs->position, step, runs->width);
        else if (value_size == 4)
            fill_32((uint32_t *)out + done, runs->value, step);
        runs->position += step;
        runs->left -= step;
    }
    return true;
}

bool mdr_runs_read_8(mdr_run_decoder *runs, uint8_t *out, size_t count) {
    return read_runs(runs, out, 1, count);
}

bool mdr_runs_read_32(mdr_run_decoder *runs, uint32_t *out, size_t count) {
    return read_runs(runs, out, 4, count);
}

bool mdr_runs_skip(mdr_run_decoder *runs, size_t count) {
    return read_runs(runs, NULL, 0, count);
}

bool mdr_runs_take_repeated(mdr_run_decoder *runs, uint32_t value, size_t count) {
    if (!next_run(runs)) {
        runs->rest.size = 0; /* So that the read which follows fails too. */
        return false;
    }
    if (runs->packed || runs->value != value || runs->left < count) return false;
    runs->left -= count;
    return true;
}

bool mdr_deltas_open(mdr_delta_decoder *deltas, mdr_bytes bytes) {
    *deltas = (mdr_delta_decoder){.rest = bytes};
    if (!bytes.size) return true; /* A page of nulls may hold nothing. */
    uint64_t block_size, miniblocks, first;
    if (!take_varint(&deltas->rest, &block_size) || !take_varint(&deltas->rest, &miniblocks) ||
        !take_varint(&deltas->rest, &deltas->left) || !take_varint(&deltas->rest, &first))
        return false;
    if (!block_size || block_size > INT32_MAX || !miniblocks || miniblocks > block_size ||
        block_size % (miniblocks * 8))
        return false;
    deltas->previous = (uint64_t)mdr_zigzag_decode(first);
    deltas->is_at_first = true;
    deltas->miniblocks_per_block = (size_t)miniblocks;
    deltas->position = deltas->miniblock_size = (size_t)(block_size / miniblocks);
    return true;
}

/* `needed` values are still to come. */
static bool next_miniblock(mdr_delta_decoder *deltas, uint64_t needed) {
    if (!deltas->widths.size) {
        uint64_t min_delta;
        if (!take_varint(&deltas->rest, &min_delta)) return false;
        deltas->min_delta = (uint64_t)mdr_zigzag_decode(min_delta);
        deltas->widths.data = mdr_bytes_take(&deltas->rest, deltas->miniblocks_per_block);
        if (!deltas->widths.data) return false;
        deltas->widths.size = deltas->miniblocks_per_block;
    }
    deltas->width = *mdr_bytes_take(&deltas->widths, 1);
    size_t size = MDR_MIN(deltas->miniblock_size / 8 * deltas->width, deltas->rest.size);
    deltas->packed = mdr_bytes_take(&deltas->rest, size);
    deltas->position = 0;
    return deltas->width <= 64 &&
           MDR_MIN(needed, deltas->miniblock_size) * deltas->width <= size * 8;
}

enum { DELTA_STEP = 256 };

/* The two sizes are constants. Sums wrap around, as the encoding intends. */
MDR_ALWAYS_INLINE void add_up(mdr_delta_decoder *deltas, uint8_t *out, size_t value_size,
                              const void *steps, size_t step_size, size_t count) {
    uint64_t value = deltas->previous, min_delta = deltas->min_delta;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t step =
            step_size == 4 ? ((const uint32_t *)steps)[i] : ((const uint64_t *)steps)[i];
        step += min_delta;
        __asm__("" : "+r"(step)); /* Keeps that addition out of the chain from value to value. */
        value += step;
        memcpy(out + i * value_size, &value, value_size);
    }
    deltas->previous = value;
}

MDR_ALWAYS_INLINE bool read_deltas(mdr_delta_decoder *deltas, uint8_t *out, size_t value_size,
                                   size_t count) {
    uint64_t steps[DELTA_STEP];
    for (size_t step; count; count -= step, deltas->left -= step, out += step * value_size) {
        if (deltas->is_at_first) {
            memcpy(out, &deltas->previous, value_size);
            deltas->is_at_first = false;
            step = 1;
            continue;
        }
        if (deltas->position == deltas->miniblock_size && !next_miniblock(deltas, deltas->left))
            return false;
        step = MDR_MIN(MDR_MIN(count, DELTA_STEP), deltas->miniblock_size - deltas->position);
        if (deltas->width <= 32) {
            mdr_unpack_32((uint32_t *)steps, deltas->packed, deltas->position, step, deltas->width);
            add_up(deltas, out, value_size, steps, 4, step);
        } else {
            mdr_unpack_64(steps, deltas->packed, deltas->position, step, deltas->width);
            add_up(deltas, out, value_size, steps, 8, step);
        }
        deltas->position += step;
    }
    return true;
}

bool mdr_deltas_read(mdr_delta_decoder *deltas, void *out, size_t value_size, size_t count) {
    if (count > deltas->left) return false;
    return value_size == 4 ? read_deltas(deltas, out, 4, count)
                           : read_deltas(deltas, out, 8, count);
}
