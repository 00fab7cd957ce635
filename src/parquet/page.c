/* Parses page headers and the page index. Numbered cases are field ids of parquet.thrift. */
#include "parquet/page.h"

#include "parquet/thrift_reader.h"

static uint32_t read_size(mdr_wire *wire) {
    return (uint32_t)mdr_wire_natural(wire, INT32_MAX);
}

/* A dictionary page's header begins as a version 1 data page's does. */
static void read_page_details(mdr_wire *wire, mdr_page_header *header, bool has_levels) {
    for (int id = 0; mdr_wire_field(wire, &id);) {
        switch (id <= 2 || has_levels ? id : 0) {
        case 1: header->value_count = read_size(wire); break;
        case 2: header->encoding = read_size(wire); break;
        case 3: header->def_encoding = read_size(wire); break;
        case 4: header->rep_encoding = read_size(wire); break;
        default: mdr_wire_skip(wire);
        }
    }
}

static void read_v2_details(mdr_wire *wire, mdr_page_header *header) {
    for (int id = 0; mdr_wire_field(wire, &id);) {
        switch (id) {
        case 1: header->value_count = read_size(wire); break;
        case 3: header->row_count = read_size(wire); break;
        case 4: header->encoding = read_size(wire); break;
        case 5: header->def_size = read_size(wire); break;
        case 6: header->rep_size = read_size(wire); break;
        case 7: header->is_compressed = mdr_wire_boolean(wire); break;
        default: mdr_wire_skip(wire);
        }
    }
}

bool mdr_page_header_parse(mdr_page_header *header, mdr_bytes bytes) {
    *header = (mdr_page_header){.is_compressed = true};
    mdr_wire wire = mdr_wire_open(bytes);
    unsigned seen = 0;
    for (int id = 0; mdr_wire_field(&wire, &id);) {
        if (id > 0 && id <= 8) seen |= 1u << id;
        switch (id) {
        case 1: header->type = read_size(&wire); break;
        case 2: header->uncompressed_size = read_size(&wire); break;
        case 3: header->compressed_size = read_size(&wire); break;
        case 4: header->crc = (uint32_t)mdr_wire_integer(&wire); break;
        case 5: read_page_details(&wire, header, true); break;
        case 7: read_page_details(&wire, header, false); break;
        case 8: read_v2_details(&wire, header); break;
        default: mdr_wire_skip(&wire);
        }
    }
    unsigned required = 1u << 1 | 1u << 2 | 1u << 3;
    if (header->type <= MDR_PAGE_DATA_V2 && header->type != MDR_PAGE_INDEX)
        required |= 1u << (5 + header->type);
    if (wire.failed || (seen & required) != required || wire.next - bytes.data > INT32_MAX)
        return false;
    header->has_crc = seen & 1u << 4;
    header->header_size = (uint32_t)(wire.next - bytes.data);
    return header->def_size + header->rep_size <=
           MDR_MIN(header->compressed_size, header->uncompressed_size);
}

mdr_status mdr_page_verify(const mdr_page_header *header, const uint8_t *body, mdr_error *err) {
    if (!header->has_crc || mdr_crc32((mdr_bytes){body, header->compressed_size}) == header->crc)
        return MDR_OK;
    return mdr_fail(err, MDR_CORRUPT, "a page fails its checksum");
}

static void read_location(mdr_wire *wire, mdr_page_location *page) {
    for (int id = 0; mdr_wire_field(wire, &id);) {
        switch (id) {
        case 1: page->offset = mdr_wire_natural(wire, INT64_MAX); break;
        case 2: page->size = read_size(wire); break;
        case 3: page->first_row = mdr_wire_natural(wire, INT64_MAX); break;
        default: mdr_wire_skip(wire);
        }
    }
}

static bool locations_are_sound(const mdr_page_location *pages, size_t count,
                                const mdr_parquet_chunk *chunk, uint64_t row_count) {
    uint64_t offset = chunk->pages.offset, row = 0;
    for (size_t i = 0; i < count; i++) {
        if (pages[i].offset < offset || pages[i].first_row < row || !pages[i].size) return false;
        offset = pages[i].offset + pages[i].size;
        row = pages[i].first_row;
    }
    return offset <= chunk->pages.offset + chunk->pages.size && row <= row_count &&
           (count ? pages[0].first_row == 0 : row_count == 0);
}

mdr_status mdr_offset_index_parse(mdr_page_location **pages, size_t *count, mdr_bytes bytes,
                                  const mdr_parquet_chunk *chunk, uint64_t row_count,
                                  mdr_arena *arena, mdr_error *err) {
    *pages = NULL;
    *count = 0;
    mdr_wire wire = mdr_wire_open(bytes);
    for (int id = 0; mdr_wire_field(&wire, &id);) {
        if (id != 1 || *pages) {
            mdr_wire_skip(&wire);
            continue;
        }
        *count = mdr_wire_list(&wire);
        if (!(*pages = mdr_arena_alloc(arena, *count, sizeof **pages))) return mdr_no_memory(err);
        for (size_t i = 0; i < *count; i++) read_location(&wire, &(*pages)[i]);
    }
    if (wire.failed || !locations_are_sound(*pages, *count, chunk, row_count))
        return mdr_fail(err, MDR_CORRUPT, "the index of page offsets is damaged");
    return MDR_OK;
}

/* The column index is a struct of lists, with an element for each page. */
static void read_index_list(mdr_wire *wire, int id, mdr_page_statistics *pages, size_t count) {
    if (id != 2 && id != 3 && id != 5 && id != 8) {
        mdr_wire_skip(wire);
        return;
    }
    if (mdr_wire_list(wire) != count) mdr_wire_fail(wire);
    for (size_t i = 0; i < count && !wire->failed; i++) {
        mdr_parquet_statistics *statistics = &pages[i].statistics;
        switch (id) {
        case 2: statistics->min = mdr_wire_binary(wire); break;
        case 3: statistics->max = mdr_wire_binary(wire); break;
        case 5: statistics->null_count = mdr_wire_integer(wire); break;
        default: statistics->nan_count = mdr_wire_integer(wire);
        }
    }
}

mdr_status mdr_column_index_parse(mdr_page_statistics **pages, size_t *count, mdr_bytes bytes,
                                  mdr_arena *arena, mdr_error *err) {
    mdr_wire wire = mdr_wire_open(bytes);
    int id = 0;
    if (!mdr_wire_field(&wire, &id) || id != 1) mdr_wire_fail(&wire);
    *count = mdr_wire_list(&wire);
    if (!(*pages = mdr_arena_alloc(arena, *count, sizeof **pages))) return mdr_no_memory(err);
    for (size_t i = 0; i < *count; i++)
        (*pages)[i] = (mdr_page_statistics){mdr_wire_byte(&wire) == MDR_WIRE_TRUE,
                                            {.null_count = -1, .nan_count = -1}};
    while (mdr_wire_field(&wire, &id)) read_index_list(&wire, id, *pages, *count);
    return wire.failed ? mdr_fail(err, MDR_CORRUPT, "the index of page bounds is damaged") : MDR_OK;
}
