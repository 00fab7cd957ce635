/* Encodes a row group, a leaf at a time. Pages go straight into the group's own buffer, which is
 * sized by the previous group's and trimmed at the end. */
#include "parquet/write/group.h"

#include "parquet/write/chunk.h"

struct mdr_group_encoder {
    const mdr_schema *schema;
    mdr_stored_column *columns;
    mdr_chunk_encoder chunks;
    mdr_encoded_group *group; /* The one begun, or NULL. */
    size_t next_leaf;
    double bytes_per_row; /* In the previous group. */
    size_t previous_bytes;
};

mdr_encoded_group *mdr_encoded_group_create(size_t most_chunks) {
    mdr_encoded_group *group = mdr_calloc(1, sizeof *group);
    if (!group) return NULL;
    group->chunks = mdr_calloc(most_chunks, sizeof *group->chunks);
    if (group->chunks) return group;
    mdr_free(group);
    return NULL;
}

bool mdr_encoded_group_keep(mdr_encoded_group *group, mdr_bytes *value) {
    value->data = (const uint8_t *)mdr_arena_copy(&group->arena, value->data, value->size);
    return value->data != NULL;
}

uint64_t mdr_encoded_group_rows(const mdr_encoded_group *group) {
    return group->row_count;
}

uint64_t mdr_encoded_group_bytes(const mdr_encoded_group *group) {
    return group->bytes.size;
}

void mdr_encoded_group_free(mdr_encoded_group *group) {
    if (!group) return;
    mdr_buffer_free(&group->bytes);
    mdr_arena_free(&group->arena);
    mdr_free(group->chunks);
    mdr_free(group);
}

mdr_status mdr_group_encoder_open(mdr_group_encoder **out, const mdr_schema *schema,
                                  mdr_compression compression, mdr_error *err) {
    *out = NULL;
    mdr_group_encoder *encoder = mdr_calloc(1, sizeof *encoder);
    if (!encoder) return mdr_no_memory(err);
    encoder->schema = mdr_schema_retain(schema);
    encoder->chunks.page_writer.compression = compression;
    if (!(encoder->columns = mdr_stored_columns(schema))) {
        mdr_group_encoder_close(encoder);
        return mdr_no_memory(err);
    }
    *out = encoder;
    return MDR_OK;
}

void mdr_group_encoder_keep_void(mdr_group_encoder *encoder) {
    for (size_t i = 0; i < encoder->schema->leaf_count; i++) encoder->columns[i].omitted = false;
}

static void abandon_group(mdr_group_encoder *encoder) {
    mdr_encoded_group_free(encoder->group);
    encoder->group = NULL;
    encoder->next_leaf = 0;
}

void mdr_group_encoder_close(mdr_group_encoder *encoder) {
    if (!encoder) return;
    abandon_group(encoder);
    mdr_chunk_encoder_free(&encoder->chunks);
    mdr_free(encoder->columns);
    mdr_schema_release(encoder->schema);
    mdr_free(encoder);
}

static mdr_status begin_group(mdr_group_encoder *encoder, size_t row_count, mdr_error *err) {
    encoder->group = mdr_encoded_group_create(encoder->schema->leaf_count);
    if (!encoder->group) return mdr_no_memory(err);
    encoder->group->row_count = row_count;
    double expected = encoder->bytes_per_row * (double)row_count * 1.125;
    size_t room = (size_t)MDR_MIN(expected, 3.0 * (double)encoder->previous_bytes);
    return mdr_allocated(mdr_buffer_reserve(&encoder->group->bytes, room), err);
}

static mdr_status add_leaf(mdr_group_encoder *encoder, const mdr_vector *vector, size_t row_count,
                           mdr_error *err) {
    if (!encoder->group) MDR_TRY(begin_group(encoder, row_count, err));
    if (encoder->next_leaf == encoder->schema->leaf_count)
        return mdr_fail(err, MDR_INVALID, "a row group has more leaves than its schema");
    const mdr_stored_column *column = &encoder->columns[encoder->next_leaf++];
    if (column->omitted) return MDR_OK;
    mdr_status status = mdr_chunk_encode(&encoder->chunks, column, vector, encoder->group, err);
    return mdr_wrap(err, status, "writing column \"%s\"", column->leaf->path);
}

mdr_status mdr_group_encoder_add(mdr_group_encoder *encoder, const mdr_vector *vector,
                                 size_t row_count, mdr_error *err) {
    mdr_status status = add_leaf(encoder, vector, row_count, err);
    if (status != MDR_OK) abandon_group(encoder);
    return status;
}

static bool trim(mdr_buffer *buffer) {
    uint8_t *data = mdr_realloc(buffer->data, buffer->size + MDR_BUFFER_SLACK);
    if (!data) return false;
    buffer->data = data;
    buffer->capacity = buffer->size;
    return true;
}

mdr_status mdr_group_encoder_take(mdr_group_encoder *encoder, mdr_encoded_group **out,
                                  mdr_error *err) {
    *out = NULL;
    mdr_encoded_group *group = encoder->group;
    mdr_status status = group && encoder->next_leaf == encoder->schema->leaf_count
                            ? mdr_allocated(trim(&group->bytes), err)
                            : mdr_fail(err, MDR_INVALID, "a row group lacks some of its leaves");
    if (status == MDR_OK) {
        encoder->previous_bytes = group->bytes.size;
        encoder->bytes_per_row = (double)group->bytes.size / (double)MDR_MAX(group->row_count, 1);
        encoder->group = NULL;
        *out = group;
    }
    abandon_group(encoder);
    return status;
}

mdr_status mdr_group_encode(mdr_group_encoder *encoder, const mdr_batch *batch,
                            mdr_encoded_group **out, mdr_error *err) {
    *out = NULL;
    abandon_group(encoder);
    MDR_TRY(begin_group(encoder, batch->row_count, err));
    for (size_t leaf = 0; leaf < encoder->schema->leaf_count; leaf++)
        MDR_TRY(mdr_group_encoder_add(encoder, &batch->vectors[leaf], batch->row_count, err));
    return mdr_group_encoder_take(encoder, out, err);
}
