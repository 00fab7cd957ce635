/* Finds a file's encoding and decodes it. A byte-order mark or the zero bytes of UTF-16 decide at
 * once. Otherwise the first byte beyond ASCII decides between UTF-8 and Windows-1252, and any
 * later sign of the other is an error: a file is never read as a mixture. */
#include "text/window.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>

#include "base/text.h"
#include "text/unpack.h"

#define CHUNK_BYTES (512 * MDR_KIB)
#define SNIFF_BYTES 512
#define MAX_GROWTH 4 /* Bytes of UTF-8 for one byte of another encoding. */
/* Western words hardly ever have this many accented letters in a row; other scripts do. */
#define FOREIGN_RUN 4

typedef struct mdr_decoder {
    mdr_text_file *file;
    mdr_unpacker *unpacker;
    mdr_buffer raw, text;
    bool raw_ended;
    const char *encoding; /* NULL while all has been ASCII. */
    bool guessed, converting;
    iconv_t converter;
    const char *fault; /* Why the front of `raw` cannot be decoded, or NULL. */
} mdr_decoder;

uint64_t mdr_count_lines(const uint8_t *at, const uint8_t *end) {
    uint64_t count = 0;
    for (; at < end; at++) count += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return count;
}

static void drop_front(mdr_buffer *buffer, size_t size) {
    if (size) memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer->size -= size;
}

static mdr_status use_encoding(mdr_decoder *decoder, const char *name, mdr_error *err) {
    decoder->encoding = name;
    if (mdr_equal_ignoring_case(name, "utf-8") || mdr_equal_ignoring_case(name, "utf8"))
        return MDR_OK;
    decoder->converter = iconv_open("UTF-8", name);
    decoder->converting = (intptr_t)decoder->converter != -1;
    if (decoder->converting) return MDR_OK;
    if (errno == ENOMEM) return mdr_no_memory(err);
    return mdr_fail(err, MDR_INVALID,
                    "this system has no encoding \"%s\"; `iconv -l` lists those for --encoding",
                    name);
}

static bool begins_with(const mdr_buffer *raw, const char *magic, size_t size) {
    return raw->size >= size && memcmp(raw->data, magic, size) == 0;
}

static const char *take_byte_order_mark(mdr_buffer *raw) {
    static const struct {
        const char *mark, *encoding;
        size_t size;
    } marks[] = {{"\xef\xbb\xbf", "UTF-8", 3},
                 {"\xff\xfe\0\0", "UTF-32LE", 4},
                 {"\0\0\xfe\xff", "UTF-32BE", 4},
                 {"\xff\xfe", "UTF-16LE", 2},
                 {"\xfe\xff", "UTF-16BE", 2}};
    for (size_t i = 0; i < MDR_COUNT_OF(marks); i++) {
        if (!begins_with(raw, marks[i].mark, marks[i].size)) continue;
        drop_front(raw, marks[i].size);
        return marks[i].encoding;
    }
    return NULL;
}

/* Delimiters, digits and line ends have a zero byte in UTF-16, always on the same side. */
static const char *sniff_utf16(const mdr_buffer *raw) {
    size_t size = MDR_MIN(raw->size, SNIFF_BYTES) & ~(size_t)1, zeros[2] = {0};
    for (size_t i = 0; i < size; i++) zeros[i % 2] += raw->data[i] == 0;
    size_t side = zeros[1] > zeros[0];
    if (zeros[side] < 2 || zeros[side] < 4 * zeros[!side]) return NULL;
    size_t bare_ends = 0, wide_ends = 0;
    for (size_t i = 0; i < size; i++) {
        if (raw->data[i] != '\n' && raw->data[i] != '\r') continue;
        bool wide = i % 2 != side && raw->data[i ^ 1] == 0;
        wide_ends += wide;
        bare_ends += !wide;
    }
    if (wide_ends <= bare_ends && (bare_ends || zeros[side] * 4 < size)) return NULL;
    return side ? "UTF-16LE" : "UTF-16BE";
}

static mdr_status refuse_other_formats(const mdr_buffer *raw, mdr_error *err) {
    static const struct {
        const char *magic, *advice;
    } formats[] = {{"PK\3\4", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
                   {"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
                   {"BZh91AY", "compressed with bzip2; pipe it through bzcat"},
                   {"\xfd\x37zXZ", "compressed with xz; pipe it through xzcat"},
                   {"PAR1\x15", "Parquet, not text; decompress it, and leave out --input-format"},
                   {"ARROW1", "an Arrow file; save it as Parquet"},
                   {"Obj\1", "an Avro file; save it as Parquet"}};
    for (size_t i = 0; i < MDR_COUNT_OF(formats); i++)
        if (begins_with(raw, formats[i].magic, strlen(formats[i].magic)))
            return mdr_fail(err, MDR_INVALID, "it is %s", formats[i].advice);
    return MDR_OK;
}

static mdr_status choose_encoding(mdr_decoder *decoder, mdr_error *err) {
    MDR_TRY(refuse_other_formats(&decoder->raw, err));
    const char *encoding = take_byte_order_mark(&decoder->raw);
    if (!encoding) encoding = decoder->file->options.encoding;
    if (!encoding || mdr_equal_ignoring_case(encoding, "utf-16")) {
        const char *sniffed = sniff_utf16(&decoder->raw);
        if (sniffed) encoding = sniffed;
    }
    return encoding ? use_encoding(decoder, encoding, err) : MDR_OK;
}

static size_t skip_ascii(const uint8_t *data, size_t at, size_t size) {
    for (uint64_t words[4]; size - at >= sizeof words; at += sizeof words) {
        memcpy(words, data + at, sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080) break;
    }
    while (at < size && data[at] < 0x80) at++;
    return at;
}

/* Characters that start before this place are whole in `raw`. */
static size_t decidable_size(const mdr_decoder *decoder) {
    size_t size = decoder->raw.size;
    return decoder->raw_ended ? size : size - MDR_MIN(size, FOREIGN_RUN);
}

static mdr_status guess_encoding(mdr_decoder *decoder, mdr_error *err) {
    const mdr_buffer *raw = &decoder->raw;
    size_t limit = decidable_size(decoder), at = skip_ascii(raw->data, 0, limit);
    if (at == limit) return MDR_OK;
    decoder->guessed = true;
    bool is_utf8 = mdr_utf8_character_size(raw->data + at, raw->size - at) != 0;
    return use_encoding(decoder, is_utf8 ? "UTF-8" : "WINDOWS-1252", err);
}

static size_t take_utf8(mdr_decoder *decoder) {
    const mdr_buffer *raw = &decoder->raw;
    size_t limit = decidable_size(decoder), at = 0;
    while (at < limit && (at = skip_ascii(raw->data, at, limit)) < limit) {
        size_t size = mdr_utf8_character_size(raw->data + at, raw->size - at);
        if (!size) {
            decoder->fault =
                decoder->guessed ? "is not UTF-8, as the text before it is" : "is not valid UTF-8";
            break;
        }
        at += size;
    }
    mdr_buffer_append(&decoder->text, raw->data, at);
    return at;
}

/* How much of `raw` gives no reason to doubt that it is Windows-1252. */
static size_t plausibly_western_size(mdr_decoder *decoder) {
    const mdr_buffer *raw = &decoder->raw;
    size_t limit = decidable_size(decoder), at = 0;
    for (; (at = skip_ascii(raw->data, at, limit)) < limit; at++) {
        size_t run = 1;
        while (run < FOREIGN_RUN && at + run < raw->size && raw->data[at + run] >= 0x80) run++;
        if (run == FOREIGN_RUN)
            decoder->fault = "begins text that looks like neither UTF-8 nor Windows-1252";
        else if (mdr_utf8_character_size(raw->data + at, raw->size - at))
            decoder->fault = "begins a UTF-8 character, but the text before it is not UTF-8";
        if (decoder->fault) break;
    }
    return at;
}

static size_t take_converted(mdr_decoder *decoder) {
    size_t size = decoder->guessed ? plausibly_western_size(decoder) : decoder->raw.size;
    size_t left = size, room = size * MAX_GROWTH + 16;
    mdr_buffer *text = &decoder->text;
    if (!mdr_buffer_reserve(text, room)) return 0;
    char *from = (char *)decoder->raw.data, *to = (char *)text->data + text->size;
    if (iconv(decoder->converter, &from, &left, &to, &room) == (size_t)-1) {
        if (errno == EILSEQ) decoder->fault = "is not valid in the file's encoding";
        if (errno == EINVAL && decoder->raw_ended)
            decoder->fault = "begins a character that is cut short";
    }
    text->size = (size_t)((uint8_t *)to - text->data);
    return size - left;
}

static mdr_status decode(mdr_window *window, mdr_error *err) {
    mdr_decoder *decoder = window->decoder;
    if (!decoder->encoding) MDR_TRY(guess_encoding(decoder, err));
    drop_front(&decoder->raw, decoder->converting ? take_converted(decoder) : take_utf8(decoder));
    if (!mdr_buffer_text(&decoder->text)) return mdr_no_memory(err);
    window->at = decoder->text.data;
    window->end = window->at + decoder->text.size;
    window->ended = decoder->raw_ended && decoder->raw.size == 0;
    if (decoder->fault)
        return mdr_fail(err, MDR_INVALID,
                        "line %" PRIu64 ": byte 0x%02X %s; save the file as UTF-8, or name its "
                        "encoding with --encoding",
                        window->line + mdr_count_lines(window->at, window->end),
                        decoder->raw.data[0], decoder->fault);
    mdr_text_file *file = decoder->file;
    if (decoder->guessed && decoder->converting && !file->encoding_reported) {
        file->encoding_reported = true;
        mdr_session_warn(file->session,
                         "%s is not UTF-8, and is read as Windows-1252; --encoding names another",
                         file->name);
    }
    return MDR_OK;
}

mdr_status mdr_window_open(mdr_window *window, mdr_text_file *file, mdr_error *err) {
    mdr_decoder *decoder = mdr_calloc(1, sizeof *decoder);
    *window = (mdr_window){.line = 1, .decoder = decoder};
    if (!decoder) return mdr_no_memory(err);
    decoder->file = file;
    MDR_TRY(mdr_unpacker_open(&decoder->unpacker, file->file, err));
    MDR_TRY(
        mdr_unpacker_read(decoder->unpacker, &decoder->raw, CHUNK_BYTES, &decoder->raw_ended, err));
    MDR_TRY(choose_encoding(decoder, err));
    return decode(window, err);
}

void mdr_window_close(mdr_window *window) {
    mdr_decoder *decoder = window->decoder;
    if (!decoder) return;
    if (decoder->converting) iconv_close(decoder->converter);
    mdr_unpacker_close(decoder->unpacker);
    mdr_buffer_free(&decoder->raw);
    mdr_buffer_free(&decoder->text);
    mdr_free(decoder);
    *window = (mdr_window){0};
}

mdr_status mdr_window_extend(mdr_window *window, mdr_error *err) {
    mdr_decoder *decoder = window->decoder;
    MDR_TRY(mdr_session_poll(decoder->file->session, err));
    size_t kept = (size_t)(window->end - window->at);
    if (kept >= MDR_TEXT_MAX_RECORD_BYTES)
        return mdr_fail(err, MDR_INVALID,
                        "line %" PRIu64 ": the row is longer than the limit of %" PRIu64
                        " MiB; look for a quote that is never closed",
                        window->line, MDR_TEXT_MAX_RECORD_BYTES / MDR_MIB);
    drop_front(&decoder->text, decoder->text.size - kept);
    /* Doubling keeps the repeated parsing of a long record linear. */
    size_t wanted = MDR_MAX(CHUNK_BYTES, MDR_MIN(kept, MDR_TEXT_MAX_RECORD_BYTES - kept));
    if (!decoder->raw_ended)
        MDR_TRY(
            mdr_unpacker_read(decoder->unpacker, &decoder->raw, wanted, &decoder->raw_ended, err));
    return decode(window, err);
}
