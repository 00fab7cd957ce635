#include "parquet/read/kernels.h"

#include "base/system.h"

#if MDR_X86
#include <immintrin.h>
#endif

enum { GROUP = 8 }; /* This many packed numbers fill a whole number of bytes. */
#define EACH_BYTE 0x0101010101010101

static inline uint64_t load_word(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* At least 57 bits, from number `index` on. */
static inline uint64_t bits_at(const uint8_t *packed, size_t index, unsigned width) {
    return load_word(packed + index * width / 8) >> (index * width % 8);
}

void mdr_unpack_8(uint8_t *out, const uint8_t *packed, size_t first, size_t count, unsigned width) {
    uint64_t mask = (1U << width) - 1;
    for (size_t i = 0; i < count; i += GROUP) {
        /* Halves the fields three times: 4 numbers in each 32 bits, 2 in each 16, 1 in each 8. */
        uint64_t bits = bits_at(packed, first + i, width);
        uint64_t four = ((uint64_t)1 << 4 * width) - 1,
                 two = ((1U << 2 * width) - 1) * 0x100000001U;
        bits = (bits & four) | (bits >> 4 * width & four) << 32;
        bits = (bits & two) | (bits >> 2 * width & two) << 16;
        uint64_t one = mask * 0x0001000100010001U;
        bits = (bits & one) | (bits >> width & one) << 8;
        memcpy(out + i, &bits, sizeof bits);
    }
}

#if MDR_X86
enum { WIDEST_SHUFFLED = 25 }; /* With its shift of up to 7 bits, a number fits in 32. */

/* Each half of the register loads the bytes of four numbers; a shuffle gives each number the four
 * bytes that it starts in, and a shift drops the bits before it. */
MDR_TARGET_AVX2 static void unpack_32_avx2(uint32_t *out, const uint8_t *packed, size_t first,
                                           size_t count, unsigned width) {
    packed += first * width / 8;
    int low_bit = (int)(first * width % 8), high_bit = low_bit + 4 * (int)width;
    __m256i bits =
        _mm256_add_epi32(_mm256_mullo_epi16(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3),
                                            _mm256_set1_epi32((int)width)),
                         _mm256_set_m128i(_mm_set1_epi32(high_bit % 8), _mm_set1_epi32(low_bit)));
    __m256i starts = _mm256_shuffle_epi8(
        _mm256_srli_epi32(bits, 3),
        _mm256_broadcastsi128_si256(_mm_setr_epi32(0, 0x04040404, 0x08080808, 0x0c0c0c0c)));
    __m256i shuffle = _mm256_add_epi8(starts, _mm256_set1_epi32(0x03020100));
    __m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
    __m256i mask = _mm256_set1_epi32((1 << width) - 1);
    size_t high_byte = (size_t)high_bit / 8;
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i += GROUP, packed += width) {
        __m256i bytes =
            _mm256_loadu2_m128i((const __m128i *)(packed + high_byte), (const __m128i *)packed);
        __m256i numbers = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, shuffle), shifts);
        _mm256_storeu_si256((__m256i *)(out + i), _mm256_and_si256(numbers, mask));
    }
}

MDR_TARGET_AVX2 static uint32_t highest_code_avx2(const uint32_t *codes, size_t count) {
    __m256i most = _mm256_loadu_si256((const __m256i *)(codes + count - GROUP));
#pragma GCC unroll 4
    for (size_t i = 0; i + GROUP <= count; i += GROUP)
        most = _mm256_max_epu32(most, _mm256_loadu_si256((const __m256i *)(codes + i)));
    __m128i half = _mm_max_epu32(_mm256_castsi256_si128(most), _mm256_extracti128_si256(most, 1));
    half = _mm_max_epu32(half, _mm_srli_si128(half, 8));
    return (uint32_t)_mm_cvtsi128_si32(_mm_max_epu32(half, _mm_srli_si128(half, 4)));
}
#endif

void mdr_unpack_32(uint32_t *out, const uint8_t *packed, size_t first, size_t count,
                   unsigned width) {
#if MDR_X86
    if (width <= WIDEST_SHUFFLED && count >= GROUP / 2 && mdr_use_avx2()) {
        unpack_32_avx2(out, packed, first, count, width);
        return;
    }
#endif
    uint64_t mask = ((uint64_t)1 << width) - 1;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        out[i] = (uint32_t)(bits_at(packed, first + i, width) & mask);
}

void mdr_unpack_64(uint64_t *out, const uint8_t *packed, size_t first, size_t count,
                   unsigned width) {
    uint64_t mask = width < 64 ? ((uint64_t)1 << width) - 1 : UINT64_MAX;
    for (size_t i = 0, bit = first * width; i < count; i++, bit += width) {
        uint64_t ninth_byte = packed[bit / 8 + 8];
        out[i] =
            (load_word(packed + bit / 8) >> bit % 8 | ninth_byte << 1 << (63 - bit % 8)) & mask;
    }
}

uint32_t mdr_highest_code(const uint32_t *codes, size_t count) {
#if MDR_X86
    if (count >= GROUP && mdr_use_avx2()) return highest_code_avx2(codes, count);
#endif
    uint32_t most = 0;
    for (size_t i = 0; i < count; i++) most = MDR_MAX(most, codes[i]);
    return most;
}

enum { LEVEL_BLOCK = 64 }; /* Compilers vectorise loops of a fixed length. */

uint8_t mdr_highest_level(const uint8_t *levels, size_t count) {
    uint8_t most = 0;
    for (; count >= LEVEL_BLOCK; count -= LEVEL_BLOCK, levels += LEVEL_BLOCK)
        for (size_t i = 0; i < LEVEL_BLOCK; i++) most = MDR_MAX(most, levels[i]);
    for (size_t i = 0; i < count; i++) most = MDR_MAX(most, levels[i]);
    return most;
}

size_t mdr_count_level(const uint8_t *levels, size_t count, uint8_t level) {
    size_t total = 0;
    for (; count >= LEVEL_BLOCK; count -= LEVEL_BLOCK, levels += LEVEL_BLOCK) {
        uint8_t found = 0;
        for (size_t i = 0; i < LEVEL_BLOCK; i++) found += levels[i] == level;
        total += found;
    }
    for (size_t i = 0; i < count; i++) total += levels[i] == level;
    return total;
}

/* Plain loads: AVX2's gather measures three to six times slower on Xeons. */
MDR_ALWAYS_INLINE void look_up_at_width(uint8_t *out, const uint8_t *entries, size_t width,
                                        const uint32_t *codes, size_t count) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) memcpy(out + i * width, entries + codes[i] * width, width);
}

void mdr_look_up(void *out, const void *entries, size_t width, const uint32_t *codes,
                 size_t count) {
    switch (width) {
    case 1: look_up_at_width(out, entries, 1, codes, count); break;
    case 4: look_up_at_width(out, entries, 4, codes, count); break;
    case 8: look_up_at_width(out, entries, 8, codes, count); break;
    default: look_up_at_width(out, entries, 16, codes, count);
    }
}

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));

/* Each round interleaves the first half of the rows with the second; log2(width) rounds turn
 * `width` streams of 16 bytes into 16 values. */
MDR_ALWAYS_INLINE void join_sixteen(uint8_t *out, const uint8_t *streams, size_t stride,
                                    size_t width) {
    sixteen_bytes rows[8], mixed[8];
#pragma GCC unroll 8
    for (size_t b = 0; b < width; b++) memcpy(&rows[b], streams + b * stride, sizeof *rows);
#pragma GCC unroll 3
    for (size_t round = 1; round < width; round *= 2) {
#pragma GCC unroll 4
        for (size_t b = 0; b < width / 2; b++) {
            sixteen_bytes x = rows[b], y = rows[b + width / 2];
            mixed[2 * b] = (sixteen_bytes){x[0], y[0], x[1], y[1], x[2], y[2], x[3], y[3],
                                           x[4], y[4], x[5], y[5], x[6], y[6], x[7], y[7]};
            mixed[2 * b + 1] =
                (sixteen_bytes){x[8],  y[8],  x[9],  y[9],  x[10], y[10], x[11], y[11],
                                x[12], y[12], x[13], y[13], x[14], y[14], x[15], y[15]};
        }
#pragma GCC unroll 8
        for (size_t b = 0; b < width; b++) rows[b] = mixed[b];
    }
#pragma GCC unroll 8
    for (size_t b = 0; b < width; b++) memcpy(out + b * sizeof *rows, &rows[b], sizeof *rows);
}

void mdr_join_streams(uint8_t *out, const uint8_t *streams, size_t stride, size_t width,
                      size_t count) {
    size_t i = 0;
    for (; width == 4 && i + 16 <= count; i += 16)
        join_sixteen(out + i * 4, streams + i, stride, 4);
    for (; width == 8 && i + 16 <= count; i += 16)
        join_sixteen(out + i * 8, streams + i, stride, 8);
    for (; i < count; i++)
        for (size_t b = 0; b < width; b++) out[i * width + b] = streams[b * stride + i];
}

/* Works from the back, and stops where the rest is already in place. */
MDR_ALWAYS_INLINE void spread_at_width(uint8_t *values, size_t width, size_t present,
                                       const uint8_t *def, uint8_t max_def, size_t count) {
    while (count > present) {
        if (count >= GROUP && load_word(def + count - GROUP) == max_def * (uint64_t)EACH_BYTE) {
            uint8_t held[GROUP * 16];
            count -= GROUP;
            present -= GROUP;
            memcpy(held, values + present * width, GROUP * width);
            memcpy(values + count * width, held, GROUP * width);
            continue;
        }
        for (size_t stop = count - MDR_MIN(count, GROUP); count > stop;) {
            uint64_t has_value = def[--count] == max_def, words[2] = {0};
            present -= has_value;
            memcpy(words, values + present * width, width);
            words[0] &= 0 - has_value;
            words[1] &= 0 - has_value;
            memcpy(values + count * width, words, width);
        }
    }
}

void mdr_spread_values(void *values, size_t width, size_t present, const uint8_t *def,
                       uint8_t max_def, size_t count) {
    if (!present)
        memset(values, 0, count * width);
    else if (width == 1)
        spread_at_width(values, 1, present, def, max_def, count);
    else if (width == 4)
        spread_at_width(values, 4, present, def, max_def, count);
    else if (width == 8)
        spread_at_width(values, 8, present, def, max_def, count);
    else
        spread_at_width(values, 16, present, def, max_def, count);
}

void mdr_spread_ends(uint32_t *ends, size_t present, const uint8_t *def, uint8_t max_def,
                     size_t count) {
    uint32_t *offsets = ends - 1;
    for (; count > present; count--) {
        offsets[count] = offsets[present];
        present -= def[count - 1] == max_def;
    }
}
