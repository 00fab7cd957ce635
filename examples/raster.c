/* A raster layer of 256 KiB tiles, keyed by column, row and time. It creates the layer, then
 * merges a scene over a bounding box, keeping the brighter of each two pixels:
 *
 *     raster layer
 *
 * The Arrow arrays are built by hand, where a real program would use an Arrow library. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <meander/meander.h>

enum { SIDE = 512, TILE_BYTES = SIDE * SIDE, KEYS = 3, PIXELS = KEYS, COLUMNS };
enum { LAYER_TILES = 8, TIMES = 2, NO_DATA = 0 };

static const char *const KEY_NAMES[KEYS] = {"column", "row", "time"};

/* Both have the pixel at (x, y) of the whole layer. */
static uint8_t terrain(int x, int y) {
    return (uint8_t)(1 + (x / 16 + y / 16) % 200);
}

static uint8_t scene(int x, int y) {
    return x >= 3500 && x < 4300 && y >= 700 && y < 1300 ? 150 : NO_DATA;
}

/* Schemas. Their parts are static, so releasing frees nothing. */

static void release_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static struct ArrowSchema fields[COLUMNS] = {{"i", "column", .release = release_schema},
                                             {"i", "row", .release = release_schema},
                                             {"i", "time", .release = release_schema},
                                             {"z", "pixels", .release = release_schema}};
static struct ArrowSchema *field_list[COLUMNS] = {fields, fields + 1, fields + 2, fields + 3};

static struct ArrowSchema schema_from(int first_field) {
    return (struct ArrowSchema){"+s", "", .n_children = COLUMNS - first_field,
                                .children = field_list + first_field, .release = release_schema};
}

/* Batches of tiles. One block holds all but the pixels. */

typedef struct {
    struct ArrowArray columns[COLUMNS], *column_list[COLUMNS];
    const void *buffers[COLUMNS][3];
    uint8_t *pixels;
    int32_t numbers[]; /* Each key column, and then the offsets of the tiles. */
} tiles;

static void release_column(struct ArrowArray *column) {
    column->release = NULL;
}

static void release_tiles(struct ArrowArray *array) {
    tiles *batch = array->private_data;
    free(batch->pixels);
    free(batch);
    array->release = NULL;
}

static tiles *make_tiles(struct ArrowArray *out, int64_t count, int first_field) {
    tiles *batch = calloc(1, sizeof *batch + (size_t)(COLUMNS * count + 1) * sizeof(int32_t));
    if (!batch || !(batch->pixels = malloc((size_t)count * TILE_BYTES))) {
        free(batch);
        return NULL;
    }
    for (int i = 0; i < COLUMNS; i++) {
        batch->buffers[i][1] = batch->numbers + i * count;
        batch->buffers[i][2] = batch->pixels;
        batch->columns[i] =
            (struct ArrowArray){count, .n_buffers = i == PIXELS ? 3 : 2,
                                .buffers = batch->buffers[i], .release = release_column};
        batch->column_list[i] = &batch->columns[i];
    }
    for (int32_t i = 0; i <= count; i++) batch->numbers[PIXELS * count + i] = i * TILE_BYTES;
    *out = (struct ArrowArray){count,
                               .n_buffers = 1,
                               .buffers = batch->buffers[0],
                               .n_children = COLUMNS - first_field,
                               .children = batch->column_list + first_field,
                               .release = release_tiles,
                               .private_data = batch};
    return batch;
}

/* A stream of the tiles in a box, one at a time. */

typedef struct {
    int first[KEYS], count[KEYS];
    uint8_t (*pixel)(int x, int y);
    int given;
} box;

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    (void)stream;
    *out = schema_from(0);
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    box *area = stream->private_data;
    out->release = NULL;
    if (area->given == area->count[0] * area->count[1] * area->count[2]) return 0;
    tiles *tile = make_tiles(out, 1, 0);
    if (!tile) return ENOMEM;
    for (int i = 0, rest = area->given++; i < KEYS; rest /= area->count[i++])
        tile->numbers[i] = area->first[i] + rest % area->count[i];
    for (int i = 0; i < TILE_BYTES; i++)
        tile->pixels[i] =
            area->pixel(tile->numbers[0] * SIDE + i % SIDE, tile->numbers[1] * SIDE + i / SIDE);
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return "out of memory";
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static struct ArrowArrayStream stream_of(box *area) {
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, area};
}

/* The merge function. */

/* NULL unless the row holds a whole tile. */
static const uint8_t *pixels_of(const struct ArrowArray *rows, int64_t row) {
    const struct ArrowArray *column = rows->children[PIXELS];
    const int32_t *offsets =
        (const int32_t *)column->buffers[1] + column->offset + rows->offset + row;
    return offsets[1] - offsets[0] == TILE_BYTES ? (const uint8_t *)column->buffers[2] + offsets[0]
                                                 : NULL;
}

/* It returns the pixels alone, so the other columns keep their stored values. */
static mdr_status keep_brighter(void *state, const struct ArrowSchema *schema,
                                struct ArrowArray *stored, struct ArrowArray *incoming,
                                struct ArrowSchema *merged_schema, struct ArrowArray *merged,
                                mdr_error *err) {
    (void)state;
    (void)schema;
    *merged_schema = schema_from(PIXELS);
    tiles *result = make_tiles(merged, stored->length, PIXELS);
    if (!result) return MDR_NOMEM;
    for (int64_t row = 0; row < stored->length; row++) {
        const uint8_t *old = pixels_of(stored, row), *new = pixels_of(incoming, row);
        if (!old || !new) {
            snprintf(err->message, sizeof err->message, "a tile is not %d pixels square", SIDE);
            return MDR_INVALID;
        }
        uint8_t *out = result->pixels + row * TILE_BYTES;
        for (int i = 0; i < TILE_BYTES; i++) out[i] = new[i] > old[i] ? new[i] : old[i];
    }
    return MDR_OK;
}

static mdr_status create_layer(mdr_session *session, const char *location, mdr_error *err) {
    box all = {{0, 0, 0}, {LAYER_TILES, LAYER_TILES, TIMES}, terrain};
    struct ArrowArrayStream stream = stream_of(&all);
    mdr_input input = MDR_INPUT_INIT;
    input.stream = &stream;
    mdr_layout_options layout = MDR_LAYOUT_OPTIONS_INIT;
    layout.columns = KEY_NAMES;
    layout.column_count = KEYS;
    layout.cube_size = 8; /* Rows are large, so a few make a cube. */
    mdr_append_options options = MDR_APPEND_OPTIONS_INIT;
    options.layout = &layout;
    options.txn_app = "terrain"; /* A second run does not add it again. */
    return mdr_append(session, location, &input, &options, NULL, err);
}

static mdr_status merge_scene(mdr_table *table, mdr_error *err) {
    box touched = {{6, 1, 1}, {3, 2, 1}, scene}; /* It reaches past the layer's eastern edge. */
    struct ArrowArrayStream stream = stream_of(&touched);
    mdr_input input = MDR_INPUT_INIT;
    input.stream = &stream;
    mdr_merge_options options = MDR_MERGE_OPTIONS_INIT;
    options.on = KEY_NAMES;
    options.on_count = KEYS;
    options.function = keep_brighter;
    mdr_merge_result result = MDR_MERGE_RESULT_INIT;
    mdr_status status = mdr_table_merge(table, &input, &options, &result, err);
    if (status == MDR_OK)
        printf("updated %" PRIu64 " tiles and added %" PRIu64 "; rewrote %" PRIu64
               " cubes and copied %" PRIu64 "\n",
               result.rows_updated, result.rows_inserted, result.cubes_rewritten,
               result.cubes_copied);
    return status;
}

int main(int count, char **arguments) {
    if (count != 2) {
        fprintf(stderr, "usage: raster TABLE\n");
        return 2;
    }
    mdr_error err;
    mdr_session *session;
    mdr_table *table = NULL;
    mdr_status status = mdr_session_open(&session, NULL, &err);
    if (status == MDR_OK) status = create_layer(session, arguments[1], &err);
    if (status == MDR_OK) status = mdr_table_open(&table, session, arguments[1], &err);
    if (status == MDR_OK) status = merge_scene(table, &err);
    if (status != MDR_OK) fprintf(stderr, "raster: %s\n", err.message);
    mdr_table_close(table);
    mdr_session_close(session);
    return status == MDR_OK ? 0 : 1;
}
