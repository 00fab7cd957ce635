/* A Parquet file: its footer, statistics, page indexes and pages, in order and by ranges. */
#include "harness.h"
#include "layout/description.h"
#include "parquet/reader.h"

static void read_bounds(const mdr_parquet_file *file, size_t group, size_t leaf) {
    mdr_type type = file->schema->leaves[leaf]->type;
    mdr_bounds bounds = mdr_parquet_chunk_bounds(file, group, leaf);
    fuzz_use_bounds(type, &bounds);
    mdr_page_bounds *pages;
    size_t count;
    if (!SUCCEEDS(
            mdr_parquet_page_bounds(file, group, leaf, &fuzz_arena, &pages, &count, &fuzz_error)))
        return;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(pages[i].rows.first + pages[i].rows.count <= file->row_count);
        fuzz_use_bounds(type, &pages[i].bounds);
    }
}

static void read_rows(const mdr_parquet_file *file, const mdr_row_range *ranges, size_t count) {
    mdr_parquet_read_options options = {.ranges = ranges, .range_count = count, .batch_rows = 100};
    mdr_stream *rows;
    if (SUCCEEDS(mdr_parquet_read(&rows, file, &options, &fuzz_error))) fuzz_drain(rows);
}

void fuzz(mdr_bytes input) {
    memory_files_add("/file", input);
    mdr_parquet_file *file;
    if (!SUCCEEDS(mdr_parquet_open(&file, fuzz_table->store, "/file", input.size,
                                   (mdr_properties){0}, &fuzz_error)))
        return;
    for (size_t leaf = 0; leaf < file->schema->leaf_count; leaf++) {
        mdr_bounds bounds = mdr_parquet_file_bounds(file, leaf);
        fuzz_use_bounds(file->schema->leaves[leaf]->type, &bounds);
        for (size_t group = 0; group < file->group_count; group++) read_bounds(file, group, leaf);
    }
    mdr_file_layout layout;
    SUCCEEDS(mdr_file_layout_read(&layout, file->key_values, &fuzz_error));
    mdr_file_layout_free(&layout);
    read_rows(file, NULL, 0);
    uint64_t tenth = MDR_MIN(file->row_count / 10, 1000);
    if (tenth)
        read_rows(file, (mdr_row_range[]){{tenth, 1}, {4 * tenth, tenth}, {9 * tenth, 1}}, 3);
    mdr_parquet_close(file);
}
