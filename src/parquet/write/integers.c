/* Most kernels are plain loops that the compiler vectorises: each is compiled twice, once for AVX2.
 * Packing is written by hand. */
#include "parquet/write/integers.h"

#include <math.h>

#include "base/system.h"
#include "column/type.h"
#include "parquet/write/thrift.h"

#if MDR_X86
#include <immintrin.h>
#endif

enum {
    GROUP_VALUES = 8, /* Packed values come in these. */
    BLOCK_VALUES = 256,
    MINIBLOCKS = 4,
    MINIBLOCK_VALUES = BLOCK_VALUES / MINIBLOCKS,
    SAMPLED_BLOCKS = 8,
    SHORTEST_RUN_BITS = 32 /* A shorter run saves less than its header and the next one cost. */
};

MDR_ALWAYS_INLINE mdr_integer_range integer_range(const void *values, size_t width, size_t count) {
    if (width == 4) {
        const int32_t *narrow = values;
        int32_t min = INT32_MAX, max = INT32_MIN;
        for (size_t i = 0; i < count; i++) {
            min = MDR_MIN(min, narrow[i]);
            max = MDR_MAX(max, narrow[i]);
        }
        return (mdr_integer_range){min, max};
    }
    /* A 64-bit minimum is a compare and a blend, so two halves run side by side to hide the wait.
     */
    const int64_t *front = values, *back = front + count / 2;
    int64_t front_min = INT64_MAX, front_max = INT64_MIN, back_min = INT64_MAX,
            back_max = INT64_MIN;
    for (size_t i = 0; i < count - count / 2; i++) {
        front_min = MDR_MIN(front_min, front[i]);
        front_max = MDR_MAX(front_max, front[i]);
        back_min = MDR_MIN(back_min, back[i]);
        back_max = MDR_MAX(back_max, back[i]);
    }
    return (mdr_integer_range){MDR_MIN(front_min, back_min), MDR_MAX(front_max, back_max)};
}

MDR_TARGET_AVX2 static mdr_integer_range integer_range_avx2(const void *values, size_t width,
                                                            size_t count) {
    return integer_range(values, width, count);
}

mdr_integer_range mdr_range_of_integers(const void *values, size_t width, size_t count) {
    return mdr_use_avx2() ? integer_range_avx2(values, width, count)
                          : integer_range(values, width, count);
}

/* Widens *min and *max by the values from `first` on. */
static size_t real_range(const void *values, size_t width, size_t first, size_t count, double *min,
                         double *max) {
    size_t nan_count = 0;
    double low = *min, high = *max;
    for (size_t i = first; i < count; i++) {
        double value = width == 4 ? ((const float *)values)[i] : ((const double *)values)[i];
        nan_count += isnan(value) != 0;
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    *min = low;
    *max = high;
    return nan_count;
}

#if MDR_X86
MDR_TARGET_AVX2 static size_t real_range_avx2(const void *values, size_t width, size_t count,
                                              double *min, double *max) {
    __m256d low = _mm256_set1_pd(*min), high = _mm256_set1_pd(*max);
    size_t nan_count = 0, done = 0;
    for (; done + 4 <= count; done += 4) {
        __m256d four = width == 4 ? _mm256_cvtps_pd(_mm_loadu_ps((const float *)values + done))
                                  : _mm256_loadu_pd((const double *)values + done);
        int nans = _mm256_movemask_pd(_mm256_cmp_pd(four, four, _CMP_UNORD_Q));
        nan_count += (size_t)__builtin_popcount((unsigned)nans);
        low = _mm256_min_pd(four, low); /* A NaN gives the second operand. */
        high = _mm256_max_pd(four, high);
    }
    for (int i = 0; i < 4; i++) {
        *min = MDR_MIN(*min, low[i]);
        *max = MDR_MAX(*max, high[i]);
    }
    return nan_count + real_range(values, width, done, count, min, max);
}
#endif

size_t mdr_range_of_reals(const void *values, size_t width, size_t count, double *min,
                          double *max) {
    *min = INFINITY;
    *max = -INFINITY;
#if MDR_X86
    if (mdr_use_avx2()) return real_range_avx2(values, width, count, min, max);
#endif
    return real_range(values, width, 0, count, min, max);
}

/* Packs unsigned values of `width` 4 or 8. All packers may overwrite 16 bytes past their end. */
MDR_ALWAYS_INLINE void pack_words(uint8_t *out, const void *values, size_t width, size_t count,
                                  unsigned bits) {
    uint64_t word = 0;
    unsigned used = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = width == 4 ? ((const uint32_t *)values)[i] : ((const uint64_t *)values)[i];
        word |= value << used;
        used += bits;
        if (used < 64) continue;
        memcpy(out, &word, sizeof word);
        out += sizeof word;
        used -= 64;
        word = used ? value >> (bits - used) : 0;
    }
    memcpy(out, &word, sizeof word);
}

#if MDR_X86
/* Joins neighbours into pairs, and those into fours while they fit in a lane. */
MDR_TARGET_AVX2 static void pack_avx2(uint8_t *out, const uint32_t *values, size_t groups,
                                      unsigned bits) {
    const __m256i low_half = _mm256_set1_epi64x(UINT32_MAX), once = _mm256_set1_epi64x(bits),
                  twice = _mm256_set1_epi64x(2 * bits);
    for (size_t i = 0; i < groups; i++, out += bits) {
        __m256i eight = _mm256_loadu_si256((const __m256i *)(values + i * GROUP_VALUES));
        __m256i pairs = _mm256_or_si256(_mm256_and_si256(eight, low_half),
                                        _mm256_sllv_epi64(_mm256_srli_epi64(eight, 32), once));
        if (bits > 16) {
            mdr_uint128 front = (uint64_t)pairs[0] | (mdr_uint128)(uint64_t)pairs[1] << 2 * bits;
            mdr_uint128 back = (uint64_t)pairs[2] | (mdr_uint128)(uint64_t)pairs[3] << 2 * bits;
            if (bits % 2) back = back << 4 | front >> (4 * bits - 4);
            memcpy(out, &front, sizeof front);
            memcpy(out + bits / 2, &back, sizeof back);
            continue;
        }
        __m256i fours =
            _mm256_or_si256(pairs, _mm256_sllv_epi64(_mm256_srli_si256(pairs, 8), twice));
        uint64_t front = (uint64_t)fours[0], back = (uint64_t)fours[2];
        if (bits % 2) back = back << 4 | front >> (4 * bits - 4); /* They share a byte. */
        memcpy(out, &front, sizeof front);
        memcpy(out + bits / 2, &back, sizeof back);
    }
}
#endif

static void pack_groups(uint8_t *out, const uint32_t *values, size_t groups, unsigned bits,
                        bool avx2) {
#if MDR_X86
    if (avx2) {
        pack_avx2(out, values, groups, bits);
        return;
    }
#endif
    (void)avx2;
    pack_words(out, values, 4, groups * GROUP_VALUES, bits);
}

static void append_packed(mdr_buffer *out, const uint32_t *values, size_t count, unsigned bits,
                          bool avx2) {
    size_t groups = count / GROUP_VALUES, rest = count % GROUP_VALUES;
    uint8_t *place = mdr_buffer_extend(out, (groups + (rest > 0)) * bits);
    if (!place) return;
    pack_groups(place, values, groups, bits, avx2);
    if (!rest) return;
    uint32_t last[GROUP_VALUES] = {0};
    memcpy(last, values + count - rest, rest * sizeof *values);
    pack_groups(place + groups * bits, last, 1, bits, avx2);
}

void mdr_encode_packed(mdr_buffer *out, const uint32_t *values, size_t count, unsigned bits) {
    append_packed(out, values, count, bits, mdr_use_avx2());
}

static inline bool group_is(const uint32_t *group, uint32_t value) {
    uint64_t words[4], pair = value * 0x100000001u;
    memcpy(words, group, sizeof words);
    return ((words[0] ^ pair) | (words[1] ^ pair) | (words[2] ^ pair) | (words[3] ^ pair)) == 0;
}

/* The first group from `start` on whose values are all equal, or else the end of the whole ones. */
static size_t find_run(const uint32_t *values, size_t start, size_t count) {
    while (start + GROUP_VALUES <= count && !group_is(values + start, values[start]))
        start += GROUP_VALUES;
    return start;
}

#if MDR_X86
MDR_TARGET_AVX2 static size_t find_run_avx2(const uint32_t *values, size_t start, size_t count) {
    for (; start + GROUP_VALUES <= count; start += GROUP_VALUES) {
        __m256i differences =
            _mm256_xor_si256(_mm256_loadu_si256((const __m256i *)(values + start)),
                             _mm256_set1_epi32((int)values[start]));
        if (_mm256_testz_si256(differences, differences)) break;
    }
    return start;
}
#else
#define find_run_avx2 find_run
#endif

static void append_literals(mdr_buffer *out, const uint32_t *values, size_t count, unsigned bits,
                            bool avx2) {
    if (!count) return;
    mdr_buffer_append_varint(out, (count + GROUP_VALUES - 1) / GROUP_VALUES << 1 | 1);
    append_packed(out, values, count, bits, avx2);
}

void mdr_encode_runs(mdr_buffer *out, const uint32_t *values, size_t count, unsigned bits) {
    bool avx2 = mdr_use_avx2();
    size_t written = 0;
    /* Only the last literals may end in a partial group, so runs start a whole number after. */
    for (size_t start = 0;;) {
        start = avx2 ? find_run_avx2(values, start, count) : find_run(values, start, count);
        if (start + GROUP_VALUES > count) break;
        uint32_t value = values[start];
        size_t end = start;
        while (end + GROUP_VALUES <= count && group_is(values + end, value)) end += GROUP_VALUES;
        if ((end - start) * bits < SHORTEST_RUN_BITS) {
            start = end;
            continue;
        }
        while (end < count && values[end] == value) end++;
        append_literals(out, values + written, start - written, bits, avx2);
        mdr_buffer_append_varint(out, (end - start) << 1);
        mdr_buffer_append(out, &value, (bits + 7) / 8);
        start = written = end;
    }
    append_literals(out, values + written, count - written, bits, avx2);
}

/* Differences wrap at the values' width. They are held less their minimum, and padded with 0. */
typedef struct {
    int64_t min;
    uint8_t bits[MINIBLOCKS];
    uint32_t narrow[BLOCK_VALUES]; /* The low halves. */
    uint64_t wide[BLOCK_VALUES];   /* Only for a width of 8. */
} delta_block;

/* Reads count + 1 values. */
MDR_ALWAYS_INLINE void fill_narrow_block(delta_block *restrict block, const uint32_t *values,
                                         size_t count) {
    for (size_t i = 0; i < count; i++) block->narrow[i] = values[i + 1] - values[i];
    block->min = integer_range(block->narrow, 4, count).min;
    for (size_t i = count; i < BLOCK_VALUES; i++) block->narrow[i] = (uint32_t)block->min;
    for (size_t part = 0; part < MINIBLOCKS; part++) {
        uint32_t any = 0, *deltas = block->narrow + part * MINIBLOCK_VALUES;
        for (size_t i = 0; i < MINIBLOCK_VALUES; i++) any |= deltas[i] -= (uint32_t)block->min;
        block->bits[part] = (uint8_t)mdr_bits_needed(any);
    }
}

MDR_ALWAYS_INLINE void fill_wide_block(delta_block *restrict block, const uint64_t *values,
                                       size_t count) {
    int64_t min = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        block->wide[i] = values[i + 1] - values[i];
        min = MDR_MIN(min, (int64_t)block->wide[i]);
    }
    block->min = min;
    for (size_t i = count; i < BLOCK_VALUES; i++) block->wide[i] = (uint64_t)block->min;
    for (size_t part = 0; part < MINIBLOCKS; part++) {
        uint64_t any = 0, *deltas = block->wide + part * MINIBLOCK_VALUES;
        for (size_t i = 0; i < MINIBLOCK_VALUES; i++) any |= deltas[i] -= (uint64_t)block->min;
        block->bits[part] = (uint8_t)mdr_bits_needed(any);
    }
    for (size_t i = 0; i < BLOCK_VALUES; i++) block->narrow[i] = (uint32_t)block->wide[i];
}

MDR_ALWAYS_INLINE void fill_block_portably(delta_block *block, const void *values, size_t width,
                                           size_t count) {
    if (width == 4)
        fill_narrow_block(block, values, count);
    else
        fill_wide_block(block, values, count);
}

MDR_TARGET_AVX2 static void fill_block_avx2(delta_block *block, const void *values, size_t width,
                                            size_t count) {
    fill_block_portably(block, values, width, count);
}

/* The block that follows value number `first` of `count`. */
static void fill_block(delta_block *block, const void *values, size_t width, size_t first,
                       size_t count, bool avx2) {
    const uint8_t *start = (const uint8_t *)values + first * width;
    size_t taken = MDR_MIN(count - 1 - first, BLOCK_VALUES);
    if (avx2)
        fill_block_avx2(block, start, width, taken);
    else
        fill_block_portably(block, start, width, taken);
}

static void append_block(mdr_buffer *out, const delta_block *block, bool avx2) {
    mdr_append_zigzag(out, block->min);
    mdr_buffer_append(out, block->bits, MINIBLOCKS);
    for (size_t part = 0; part < MINIBLOCKS; part++) {
        size_t first = part * MINIBLOCK_VALUES;
        unsigned bits = block->bits[part];
        uint8_t *place = mdr_buffer_extend(out, MINIBLOCK_VALUES / 8 * bits);
        if (!place || !bits) continue;
        if (bits > 32)
            pack_words(place, block->wide + first, 8, MINIBLOCK_VALUES, bits);
        else
            pack_groups(place, block->narrow + first, MINIBLOCK_VALUES / GROUP_VALUES, bits, avx2);
    }
}

static void append_delta_header(mdr_buffer *out, const void *values, size_t width, size_t count) {
    mdr_buffer_append_varint(out, BLOCK_VALUES);
    mdr_buffer_append_varint(out, MINIBLOCKS);
    mdr_buffer_append_varint(out, count);
    mdr_append_zigzag(out, count ? mdr_integer_at(values, width, 0) : 0);
}

void mdr_encode_deltas(mdr_buffer *out, const void *values, size_t width, size_t count) {
    append_delta_header(out, values, width, count);
    bool avx2 = mdr_use_avx2();
    delta_block block;
    for (size_t first = 0; first + 1 < count; first += BLOCK_VALUES) {
        fill_block(&block, values, width, first, count, avx2);
        append_block(out, &block, avx2);
    }
}

/* Appends a miniblock of `count` differences, and returns the bits in each. */
static uint8_t append_aligned(mdr_buffer *out, const uint64_t *values, size_t count, uint64_t min) {
    uint64_t deltas[MINIBLOCK_VALUES] = {0}, any = 0;
    for (size_t i = 0; i < count; i++) any |= deltas[i] = values[i + 1] - values[i] - min;
    size_t size = (mdr_bits_needed(any) + 7) / 8;
    uint8_t *place = mdr_buffer_extend(out, MINIBLOCK_VALUES * size);
    for (size_t i = 0; place && i < MINIBLOCK_VALUES; i++)
        memcpy(place + i * size, &deltas[i], sizeof *deltas);
    return (uint8_t)(size * 8);
}

void mdr_encode_aligned_deltas(mdr_buffer *out, const int64_t *values, size_t count) {
    append_delta_header(out, values, sizeof *values, count);
    const uint64_t *wrapping = (const uint64_t *)values;
    int64_t min = INT64_MAX;
    for (size_t i = 1; i < count; i++) min = MDR_MIN(min, (int64_t)(wrapping[i] - wrapping[i - 1]));
    for (size_t first = 0; first + 1 < count;) {
        mdr_append_zigzag(out, min);
        size_t widths_start = out->size;
        uint8_t bits[MINIBLOCKS] = {0};
        mdr_buffer_append(out, bits, MINIBLOCKS);
        for (size_t part = 0; part < MINIBLOCKS && first + 1 < count; part++) {
            size_t taken = MDR_MIN(count - 1 - first, MINIBLOCK_VALUES);
            bits[part] = append_aligned(out, wrapping + first, taken, (uint64_t)min);
            first += taken;
        }
        if (!out->failed) memcpy(out->data + widths_start, bits, MINIBLOCKS);
    }
}

double mdr_estimate_delta_bits(const void *values, size_t width, size_t count) {
    size_t step = MDR_MAX(count / SAMPLED_BLOCKS, BLOCK_VALUES), sampled = 1, bits = 0;
    bool avx2 = mdr_use_avx2();
    delta_block block;
    for (size_t first = 0; first + 1 < count; first += step) {
        fill_block(&block, values, width, first, count, avx2);
        for (size_t part = 0; part < MINIBLOCKS; part++)
            bits += (size_t)block.bits[part] * MINIBLOCK_VALUES;
        sampled += MDR_MIN(count - 1 - first, BLOCK_VALUES);
    }
    return (double)bits / (double)sampled;
}
