/* Stand-ins for what the library calls: the linker sends calls of NAME to __wrap_NAME, and calls of
 * __real_NAME to NAME. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "injector.h"
#include "power_cut.h"
#include "storage/posix.h"
#include "storage/store.h"
#include "wrap.h"

enum { DESCRIPTORS_CHECKED = 64 };

static _Atomic int64_t blocks;

int64_t held_blocks(void) {
    return blocks;
}

int held_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS_CHECKED; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

WRAP(void *, malloc, (size_t size)) {
    blocks++;
    return REAL(malloc)(size);
}

WRAP(void *, calloc, (size_t count, size_t size)) {
    blocks++;
    return REAL(calloc)(count, size);
}

WRAP(void *, realloc, (void *block, size_t size)) {
    blocks += !block;
    return REAL(realloc)(block, size);
}

WRAP(void, free, (void *block)) {
    blocks -= block != NULL;
    REAL(free)(block);
}

WRAP(void, mdr_sleep_ms, (int64_t duration_ms)) {
    (void)duration_ms;
}

/* 0, or the errno value of a call that needs room on the disk. */
static int write_fault(void) {
    return fault_strikes(FAULT_SYSTEM_CALL) ? EIO : fault_strikes(FAULT_FULL_DISK) ? ENOSPC : 0;
}

static bool naming_fails(void) {
    int cause = write_fault();
    if (cause) errno = cause;
    return cause;
}

WRAP(int, link, (const char *from, const char *to)) {
    return naming_fails() ? -1 : REAL(link)(from, to);
}

WRAP(int, rename, (const char *from, const char *to)) {
    return naming_fails() ? -1 : REAL(rename)(from, to);
}

WRAP(int, mkdir, (const char *path, mode_t mode)) {
    return naming_fails() ? -1 : REAL(mkdir)(path, mode);
}

WRAP(int, mdr_posix_open, (int *descriptor, const char *path, int flags)) {
    *descriptor = -1;
    int cause = flags & O_CREAT ? write_fault() : fault_strikes(FAULT_SYSTEM_CALL) ? EMFILE : 0;
    if (!cause) cause = REAL(mdr_posix_open)(descriptor, path, flags);
    if (!cause && flags & O_CREAT) power_cut_created(*descriptor);
    return cause;
}

WRAP(int, mdr_posix_read,
     (int descriptor, uint64_t offset, void *data, size_t size, size_t *count)) {
    *count = 0;
    if (fault_strikes(FAULT_SYSTEM_CALL)) return EIO;
    return REAL(mdr_posix_read)(descriptor, offset, data, size, count);
}

WRAP(int, mdr_posix_write_all, (int descriptor, uint64_t offset, const void *data, size_t size)) {
    int cause = size ? write_fault() : 0;
    int real_cause = REAL(mdr_posix_write_all)(descriptor, offset, data, cause ? size / 2 : size);
    return cause ? cause : real_cause;
}

/* Only the model of the disk needs to hear of it, which keeps the sweeps quick. */
WRAP(int, mdr_posix_sync, (int descriptor)) {
    int cause = write_fault();
    if (!cause) power_cut_synced(descriptor);
    return cause;
}

WRAP(mdr_status, mdr_scratch_read,
     (mdr_scratch * scratch, uint64_t offset, void *data, size_t size, mdr_error *err)) {
    enum { FLIPS_PER_READ = 8 };
    MDR_TRY(REAL(mdr_scratch_read)(scratch, offset, data, size, err));
    for (int i = 0; size && i < FLIPS_PER_READ; i++) {
        uint64_t bit = mdr_mix64(fault_step() + 1) % (size * 8);
        if (fault_strikes(FAULT_SPILL_BIT)) ((uint8_t *)data)[bit / 8] ^= 1 << bit % 8;
    }
    return MDR_OK;
}
