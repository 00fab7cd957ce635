/* Streaming gzip and zstd. Both allow several members end to end, as `cat a.gz b.gz` makes. */
#include "text/unpack.h"

#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define PACKED_CHUNK_BYTES (256 * MDR_KIB)
#define GZIP_WINDOW_BITS (15 + 16)

struct mdr_unpacker {
    mdr_file *file;
    uint64_t offset;
    mdr_buffer packed;
    size_t packed_used;
    bool is_gzip, inside_member;
    z_stream gzip;
    ZSTD_DCtx *zstd;
};

static void *allocate_for_zlib(void *state, unsigned count, unsigned size) {
    (void)state;
    return mdr_calloc(count, size);
}

static void free_for_zlib(void *state, void *block) {
    (void)state;
    mdr_free(block);
}

static bool is_zstd(const uint8_t magic[4]) {
    uint32_t number;
    memcpy(&number, magic, sizeof number);
    return number == ZSTD_MAGICNUMBER ||
           (number & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static mdr_status choose_codec(mdr_unpacker *unpacker, mdr_error *err) {
    uint8_t magic[4] = {0};
    size_t size = MDR_MIN(sizeof magic, mdr_file_size(unpacker->file));
    if (size) MDR_TRY(mdr_file_read(unpacker->file, 0, magic, size, err));
    if (is_zstd(magic)) return mdr_allocated(unpacker->zstd = ZSTD_createDCtx(), err);
    if (magic[0] != 0x1f || magic[1] != 0x8b) return MDR_OK;
    unpacker->gzip = (z_stream){.zalloc = allocate_for_zlib, .zfree = free_for_zlib};
    unpacker->is_gzip = inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) == Z_OK;
    return mdr_allocated(unpacker->is_gzip, err);
}

mdr_status mdr_unpacker_open(mdr_unpacker **out, mdr_file *file, mdr_error *err) {
    *out = NULL;
    mdr_unpacker *unpacker = mdr_calloc(1, sizeof *unpacker);
    if (!unpacker) return mdr_no_memory(err);
    unpacker->file = file;
    mdr_status status = choose_codec(unpacker, err);
    if (status == MDR_OK)
        *out = unpacker;
    else
        mdr_unpacker_close(unpacker);
    return status;
}

void mdr_unpacker_close(mdr_unpacker *unpacker) {
    if (!unpacker) return;
    if (unpacker->is_gzip) inflateEnd(&unpacker->gzip);
    ZSTD_freeDCtx(unpacker->zstd);
    mdr_buffer_free(&unpacker->packed);
    mdr_free(unpacker);
}

static bool file_is_read(const mdr_unpacker *unpacker) {
    return unpacker->offset == mdr_file_size(unpacker->file);
}

static mdr_status read_stored(mdr_unpacker *unpacker, mdr_buffer *out, size_t size,
                              mdr_error *err) {
    size = MDR_MIN(size, mdr_file_size(unpacker->file) - unpacker->offset);
    if (!mdr_buffer_reserve(out, size)) return mdr_no_memory(err);
    if (size)
        MDR_TRY(mdr_file_read(unpacker->file, unpacker->offset, out->data + out->size, size, err));
    out->size += size;
    unpacker->offset += size;
    return MDR_OK;
}

static mdr_status step_gzip(mdr_unpacker *unpacker, mdr_buffer *out, size_t room, mdr_error *err) {
    z_stream *gzip = &unpacker->gzip;
    if (!unpacker->inside_member) inflateReset(gzip);
    gzip->next_in = unpacker->packed.data + unpacker->packed_used;
    gzip->avail_in = (unsigned)(unpacker->packed.size - unpacker->packed_used);
    gzip->next_out = out->data + out->size;
    gzip->avail_out = (unsigned)room;
    int result = inflate(gzip, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR) return mdr_no_memory(err);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        return mdr_fail(err, MDR_CORRUPT, "the gzip data is damaged (%s)",
                        gzip->msg ? gzip->msg : "unknown cause");
    unpacker->packed_used = unpacker->packed.size - gzip->avail_in;
    out->size += room - gzip->avail_out;
    unpacker->inside_member = result != Z_STREAM_END;
    return MDR_OK;
}

static mdr_status step_zstd(mdr_unpacker *unpacker, mdr_buffer *out, size_t room, mdr_error *err) {
    ZSTD_inBuffer input = {unpacker->packed.data, unpacker->packed.size, unpacker->packed_used};
    ZSTD_outBuffer output = {out->data + out->size, room, 0};
    size_t result = ZSTD_decompressStream(unpacker->zstd, &output, &input);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) return mdr_no_memory(err);
    if (ZSTD_isError(result))
        return mdr_fail(err, MDR_CORRUPT, "the zstd data cannot be read (%s)",
                        ZSTD_getErrorName(result));
    unpacker->packed_used = input.pos;
    out->size += output.pos;
    unpacker->inside_member = result != 0;
    return MDR_OK;
}

mdr_status mdr_unpacker_read(mdr_unpacker *unpacker, mdr_buffer *out, size_t size, bool *ended,
                             mdr_error *err) {
    *ended = false;
    if (!unpacker->is_gzip && !unpacker->zstd) {
        MDR_TRY(read_stored(unpacker, out, size, err));
        *ended = file_is_read(unpacker);
        return MDR_OK;
    }
    if (!mdr_buffer_reserve(out, size)) return mdr_no_memory(err);
    for (size_t goal = out->size + size; out->size < goal;) {
        if (unpacker->packed_used == unpacker->packed.size) {
            unpacker->packed_used = unpacker->packed.size = 0;
            MDR_TRY(read_stored(unpacker, &unpacker->packed, PACKED_CHUNK_BYTES, err));
        }
        bool starved = unpacker->packed.size == 0;
        *ended = starved && !unpacker->inside_member;
        if (*ended) break;
        size_t before = out->size;
        MDR_TRY((unpacker->is_gzip ? step_gzip : step_zstd)(unpacker, out, goal - before, err));
        if (starved && unpacker->inside_member && out->size == before)
            return mdr_fail(err, MDR_CORRUPT, "the %s data is cut short; copy the file again",
                            unpacker->is_gzip ? "gzip" : "zstd");
    }
    return MDR_OK;
}
