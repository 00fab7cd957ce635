/* Splits rows into cells as RFC 4180 does, with any of the three line ends. A quote counts only
 * at the start of a cell. */
#include "text/csv_parser.h"

#include <inttypes.h>

#include "text/spelling.h"

/* The next delimiter or line end, or else `end`. */
static inline const uint8_t *find_cell_end(const uint8_t *at, const uint8_t *end,
                                           uint8_t delimiter) {
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; at < end; at += 8) {
        memcpy(&word, at, 8);
        uint64_t stops = ((word ^ ones * delimiter) - ones) | ((word ^ ones * '\n') - ones) |
                         ((word ^ ones * '\r') - ones);
        stops &= ~word & ones * 0x80;
        if (stops) return MDR_MIN(at + __builtin_ctzll(stops) / 8, end);
    }
    return end;
}

/* From after the opening quote to after the closing one; NULL when there is none. */
static const uint8_t *take_quoted(const uint8_t *at, const uint8_t *end, mdr_buffer *unescaped,
                                  mdr_bytes *text) {
    size_t start = unescaped->size;
    const uint8_t *quote;
    for (; (quote = memchr(at, '"', (size_t)(end - at))) && quote[1] == '"'; at = quote + 2)
        mdr_buffer_append(unescaped, at, (size_t)(quote + 1 - at));
    if (!quote) return NULL;
    *text = (mdr_bytes){at, (size_t)(quote - at)};
    if (unescaped->size > start) {
        mdr_buffer_append(unescaped, text->data, text->size);
        *text = (mdr_bytes){unescaped->data + start, unescaped->size - start};
    }
    return quote + 1;
}

static mdr_status fail_after_quote(const mdr_window *window, const uint8_t *opening,
                                   const uint8_t *after, mdr_error *err) {
    uint64_t line = window->line + mdr_count_lines(window->at, opening);
    mdr_bytes cell = {opening, (size_t)(find_cell_end(opening, window->end, '\n') - opening)};
    if (!after || mdr_count_lines(opening, after))
        return mdr_fail(err, MDR_INVALID, "line %" PRIu64 ": the quote at `%.*s` is never closed",
                        line, MDR_SHOWN(cell));
    return mdr_fail(err, MDR_INVALID,
                    "line %" PRIu64 ": text follows the closing quote in `%.*s`; write a quote "
                    "inside a value as \"\", or check --delimiter",
                    line, MDR_SHOWN(cell));
}

mdr_status mdr_csv_parse_row(mdr_window *window, mdr_csv_dialect dialect, mdr_record *record,
                             bool *whole, mdr_error *err) {
    const uint8_t *at = window->at, *end = window->end;
    uint64_t lines = 1;
    *whole = false;
    if (!mdr_record_start(record, (size_t)(end - at))) return mdr_no_memory(err);
    for (;; at++) {
        mdr_token *token;
        MDR_TRY(mdr_record_add(record, &token, err));
        while (dialect.padded && *at == ' ') at++;
        const uint8_t *first = at;
        token->quoted = *at == '"';
        if (token->quoted) {
            at = take_quoted(at + 1, end, &record->unescaped, &token->text);
            if (!at) return window->ended ? fail_after_quote(window, first, NULL, err) : MDR_OK;
            lines += mdr_count_lines(first, at);
            while (*at == ' ' && dialect.delimiter != ' ') at++;
            if (at < end && *at != dialect.delimiter && *at != '\n' && *at != '\r')
                return fail_after_quote(window, first, at, err);
        } else {
            at = find_cell_end(at, end, dialect.delimiter);
            token->text = (mdr_bytes){first, (size_t)(at - first)};
        }
        token->kind = at == first ? MDR_TOKEN_NULL : MDR_TOKEN_CELL;
        if (*at != dialect.delimiter) break;
    }
    if (end - at < 2 && !window->ended) return MDR_OK;
    if (at < end) at += at[0] == '\r' && at[1] == '\n' ? 2 : 1;
    record->line = window->line;
    window->line += lines;
    window->at = at;
    *whole = true;
    return MDR_OK;
}

bool mdr_csv_row_is_blank(const mdr_record *record) {
    for (size_t i = 0; i < record->tokens.count; i++) {
        const mdr_token *token = &record->tokens.items[i];
        if (token->quoted || mdr_trim_blanks(token->text).size) return false;
    }
    return true;
}

static mdr_status next_row(mdr_window *window, mdr_csv_dialect dialect, mdr_record *record,
                           mdr_error *err) {
    for (bool whole = false;;) {
        record->tokens.count = 0;
        if (window->at < window->end)
            MDR_TRY(mdr_csv_parse_row(window, dialect, record, &whole, err));
        if (whole || window->ended) return MDR_OK;
        MDR_TRY(mdr_window_extend(window, err));
    }
}

static bool is_all_quoted(const mdr_record *record) {
    for (size_t i = 0; i < record->tokens.count; i++)
        if (!record->tokens.items[i].quoted) return false;
    return record->tokens.count != 0;
}

static mdr_status name_column(mdr_csv_table *table, size_t column, const mdr_record *header,
                              mdr_error *err) {
    const mdr_token *token = &header->tokens.items[column];
    mdr_bytes name = mdr_trim_blanks(token->text);
    /* pandas and R leave the name of their row labels empty. */
    if (!name.size && column == 0) name = mdr_bytes_of("column1");
    table->has_unnamed |= !name.size;
    if (!name.size) return MDR_OK;
    if (memchr(name.data, '\0', name.size))
        return mdr_fail(err, MDR_INVALID,
                        "line %" PRIu64 ": the header has a zero byte, so this is not CSV or needs "
                        "--encoding",
                        header->line);
    table->names[column] = mdr_arena_copy(&table->arena, name.data, name.size);
    return mdr_allocated(table->names[column], err);
}

static mdr_status check_names_differ(const mdr_csv_table *table, uint64_t line, mdr_error *err) {
    mdr_map seen = {0};
    mdr_buffer folded = {0};
    mdr_status status = MDR_OK;
    for (size_t i = 0; i < table->column_count && status == MDR_OK; i++) {
        if (!table->names[i]) continue;
        size_t *first = mdr_name_entry(&seen, mdr_bytes_of(table->names[i]), &folded);
        if (!first)
            status = mdr_no_memory(err);
        else if (*first != MDR_NONE)
            status = mdr_fail(err, MDR_INVALID,
                              "line %" PRIu64 ": columns %zu and %zu are both named \"%s\"; rename "
                              "one, or pass --header-line or --column-names",
                              line, *first + 1, i + 1, table->names[i]);
        else
            *first = i;
    }
    mdr_map_free(&seen);
    mdr_buffer_free(&folded);
    return status;
}

/* Taking a first row for the header would lose it without a trace. */
static mdr_status check_header_is_no_row(const mdr_csv_table *table, const mdr_schema *known,
                                         mdr_error *err) {
    const char *value = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->names[i];
        if (!name) continue;
        if (known && mdr_field_named(known->columns, known->column_count, name)) return MDR_OK;
        if (!value && mdr_csv_cell_is_value(mdr_bytes_of(name))) value = name;
    }
    if (!value) return MDR_OK;
    uint64_t line = table->file->options.header_line;
    return mdr_fail(err, MDR_INVALID,
                    "line %" PRIu64
                    " holds \"%s\", so it looks like a row and not a header; name the "
                    "columns with --column-names, or pass --header-line %" PRIu64 " if it is one",
                    line, value, line);
}

mdr_status mdr_csv_table_open(mdr_csv_table *table, mdr_window *window, mdr_text_file *file,
                              const mdr_schema *known, mdr_record *record, mdr_error *err) {
    const mdr_text_options *options = &file->options;
    table->file = file;
    MDR_TRY(mdr_csv_find_header(window, file, known, &table->dialect, err));
    if (options->header_line) MDR_TRY(next_row(window, table->dialect, record, err));
    size_t count = options->column_name_count ? options->column_name_count : record->tokens.count;
    if (count > MDR_MAX_LEAVES)
        return mdr_fail(err, MDR_INVALID, "it has more than the limit of %d columns",
                        MDR_MAX_LEAVES);
    if (!(table->names = mdr_arena_alloc(&table->arena, count, sizeof *table->names)))
        return mdr_no_memory(err);
    table->column_count = count;
    table->header_is_quoted = is_all_quoted(record);
    for (size_t i = 0; i < count; i++) {
        if (options->column_name_count)
            table->names[i] = options->column_names[i];
        else
            MDR_TRY(name_column(table, i, record, err));
    }
    if (file->header_guessed) MDR_TRY(check_header_is_no_row(table, known, err));
    file->header_guessed = false;
    return check_names_differ(table, MDR_MAX(options->header_line, 1), err);
}

void mdr_csv_table_close(mdr_csv_table *table) {
    mdr_arena_free(&table->arena);
}

static mdr_status check_shape(mdr_csv_table *table, const mdr_record *record, mdr_error *err) {
    size_t count = record->tokens.count, columns = table->column_count;
    const mdr_token *cells = record->tokens.items;
    bool trailing_delimiter = count == columns + 1 && cells[columns].kind == MDR_TOKEN_NULL;
    if (!table->row_width) table->row_width = columns + trailing_delimiter;
    if (count != table->row_width || (count != columns && !trailing_delimiter))
        return mdr_fail(
            err, MDR_INVALID,
            "line %" PRIu64 " has %zu field%s where the header has %zu%s, starting "
            "\"%.*s\"; fix its quotes or delimiters, or pass --delimiter or --header-line",
            record->line, count, count == 1 ? "" : "s", columns,
            table->row_width > columns ? " and the first row an empty one more" : "",
            MDR_SHOWN(cells[0].text));
    for (size_t i = 0; table->has_unnamed && i < columns; i++)
        if (!table->names[i] && mdr_trim_blanks(cells[i].text).size)
            return mdr_fail(err, MDR_INVALID,
                            "line %" PRIu64 ": column %zu holds \"%.*s\" but has no name in the "
                            "header; name it, or pass --header-line or --column-names",
                            record->line, i + 1, MDR_SHOWN(cells[i].text));
    return MDR_OK;
}

/* An empty line is padding. A blank row as wide as the header is a spreadsheet's padding more often
 * than a database's row of nulls, so it goes too, but not in silence. Programs that quote every
 * name write no padding, and our writer does so whenever a row may be all nulls. */
static bool skips_blank_row(const mdr_csv_table *table, const mdr_record *record) {
    mdr_text_file *file = table->file;
    mdr_blank_rows choice = file->options.blank_rows;
    if (choice == MDR_BLANK_ROWS_SKIP || record->tokens.count < table->column_count) return true;
    if (choice == MDR_BLANK_ROWS_KEEP) return false;
    if (table->header_is_quoted && record->tokens.count == table->column_count) return false;
    if (!file->blank_reported)
        mdr_session_warn(file->session,
                         "%s: line %" PRIu64
                         " is blank, and such rows are skipped; --blank-rows keep "
                         "stores them as nulls",
                         file->name, record->line);
    file->blank_reported = true;
    return true;
}

/* Whether the last row sums up the others is for the user to say. */
static void watch_for_totals(mdr_csv_table *table, const mdr_record *record) {
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum"};
    mdr_text_file *file = table->file;
    if (!record->tokens.count) {
        if (table->totals_line && !file->totals_reported)
            mdr_session_warn(file->session,
                             "%s: line %" PRIu64 " looks like a row of totals, and is read as data",
                             file->name, table->totals_line);
        file->totals_reported = true;
        return;
    }
    const mdr_token *cell = record->tokens.items, *last = cell + record->tokens.count - 1;
    while (cell < last && !cell->text.size) cell++;
    table->totals_line = 0;
    for (size_t i = 0; cell->text.size && cell->text.data[0] > '9' && i < MDR_COUNT_OF(words); i++)
        if (mdr_spells_word(cell->text, words[i])) table->totals_line = record->line;
}

static void mark_nulls(mdr_record *record, mdr_bytes null_text) {
    for (size_t i = 0; i < record->tokens.count; i++) {
        mdr_token *token = &record->tokens.items[i];
        if (!token->quoted && mdr_bytes_compare(token->text, null_text) == 0)
            token->kind = MDR_TOKEN_NULL;
    }
}

static bool has_number(const mdr_record *record) {
    for (size_t i = 0; i < record->tokens.count; i++) {
        mdr_plain_number number;
        if (mdr_plain_number_read(record->tokens.items[i].text, &number) &&
            (!number.zero_first || number.integer_digits == 1))
            return true;
    }
    return false;
}

/* A writer that quotes even numbers has only "" for a null. */
static void mark_quoted_nulls(const mdr_csv_table *table, mdr_record *record) {
    mdr_text_file *file = table->file;
    for (mdr_token *cell = record->tokens.items; cell < record->tokens.items + record->tokens.count;
         cell++) {
        if (cell->text.size || !cell->quoted) continue;
        cell->kind = MDR_TOKEN_NULL;
        if (!file->quotes_reported)
            mdr_session_warn(file->session,
                             "%s quotes every value, so \"\" is read as null; pass --null '' to "
                             "keep it as the empty string",
                             file->name);
        file->quotes_reported = true;
    }
}

mdr_status mdr_csv_next_record(mdr_csv_table *table, mdr_window *window, mdr_record *record,
                               mdr_error *err) {
    do MDR_TRY(next_row(window, table->dialect, record, err));
    while (record->tokens.count && mdr_csv_row_is_blank(record) && skips_blank_row(table, record));
    watch_for_totals(table, record);
    if (!record->tokens.count) return MDR_OK;
    if (!table->row_width)
        table->quotes_everything = table->header_is_quoted && table->column_count > 1 &&
                                   is_all_quoted(record) && has_number(record);
    MDR_TRY(check_shape(table, record, err));
    const char *null_text = table->file->options.null_text;
    if (null_text)
        mark_nulls(record, mdr_bytes_of(null_text));
    else if (table->quotes_everything)
        mark_quoted_nulls(table, record);
    return MDR_OK;
}
