/* The clock, randomness and the processor. */
#ifndef MDR_BASE_SYSTEM_H
#define MDR_BASE_SYSTEM_H

#include "base/error.h"

int64_t mdr_now_ms(void);    /* Since 1970. */
int64_t mdr_steady_ms(void); /* Never goes back. */
void mdr_sleep_ms(int64_t duration_ms);

/* A bijective scramble, and a generator built on it. Not for secrets. */
static inline uint64_t mdr_mix64(uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
}

#define MDR_RANDOM_STEP 0x9e3779b97f4a7c15

static inline uint64_t mdr_random_next(uint64_t *state) {
    return mdr_mix64(*state += MDR_RANDOM_STEP);
}

/* Any one of the generator's draws, without those before it. */
static inline uint64_t mdr_random_at(uint64_t seed, uint64_t index) {
    return mdr_mix64(seed + index * MDR_RANDOM_STEP);
}

/* From the operating system, whatever the seed: names must differ between processes. */
mdr_status mdr_random_bytes(void *data, size_t size, mdr_error *err);
#define MDR_UUID_SIZE 37
mdr_status mdr_uuid(char text[MDR_UUID_SIZE], mdr_error *err);

size_t mdr_processor_count(void);

/* Hints that a large block will be filled soon, so that the system can map it in few steps. */
void mdr_expect_filling(void *block, size_t size);
/* Gives freed memory back to the system, where the allocator would otherwise hold on to it. */
void mdr_return_free_memory(void);

/* Vector code goes under `#if MDR_X86`, in functions marked MDR_TARGET_AVX2 that run only when
 * mdr_use_avx2(). Each has a portable twin with the same results. */
#if defined(__x86_64__)
#define MDR_X86 1
#define MDR_TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#else
#define MDR_X86 0
#define MDR_TARGET_AVX2
#endif
#define MDR_ALWAYS_INLINE static inline __attribute__((always_inline))

/* True with AVX2 and BMI2, unless MEANDER_SIMD=off is in the environment. */
bool mdr_use_avx2(void);
void mdr_allow_avx2(bool allowed); /* For tests. */

#endif
