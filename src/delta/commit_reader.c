#include "delta/commit_reader.h"

#include "delta/listing.h"

#define WINDOW_BYTES (8 * MDR_MIB)
#define MAX_LINE_MIB 256

typedef struct {
    const char *location;
    mdr_action_visitor visit;
    void *state;
    mdr_tree tree;
    uint64_t line_number;
    bool has_actions;
} line_reader;

static mdr_status visit_line(line_reader *reader, uint8_t *line, size_t size, mdr_error *err) {
    reader->line_number++;
    while (size && (line[size - 1] == '\r' || line[size - 1] == ' ')) size--;
    if (!size) return MDR_OK;
    reader->has_actions = true;
    mdr_status status;
    MDR_CHECK(mdr_tree_parse_in_place(&reader->tree, line, size, err));
    MDR_EACH_CHILD(action, reader->tree.nodes.items) {
        if (action->kind == MDR_NODE_OBJECT) MDR_CHECK(reader->visit(reader->state, action, err));
    }
cleanup:
    if (status != MDR_CORRUPT && status != MDR_UNSUPPORTED) return status;
    return mdr_wrap(err, status, "%s, line %" PRIu64, reader->location, reader->line_number);
}

/* Leaves only an unfinished line in the window. */
static mdr_status visit_window(line_reader *reader, mdr_buffer *window, bool is_last,
                               mdr_error *err) {
    uint8_t *line = window->data, *end = line + window->size;
    for (uint8_t *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1)
        MDR_TRY(visit_line(reader, line, (size_t)(stop - line), err));
    window->size = (size_t)(end - line);
    memmove(window->data, line, window->size);
    return is_last ? visit_line(reader, window->data, window->size, err) : MDR_OK;
}

mdr_status mdr_json_actions_visit(mdr_store *store, const char *location, uint64_t size,
                                  mdr_action_visitor visit, void *state, mdr_error *err) {
    mdr_file *file;
    MDR_TRY(mdr_file_open(&file, store, location, size, (mdr_properties){0}, err));
    line_reader reader = {location, visit, state};
    mdr_buffer window = {0};
    mdr_status status = MDR_OK;
    size = mdr_file_size(file);
    for (uint64_t offset = 0; offset < size;) {
        size_t piece = (size_t)MDR_MIN(size - offset, WINDOW_BYTES);
        void *place = mdr_buffer_extend(&window, piece);
        MDR_CHECK(mdr_allocated(place, err));
        MDR_CHECK(mdr_file_read(file, offset, place, piece, err));
        offset += piece;
        MDR_CHECK(visit_window(&reader, &window, offset == size, err));
        if (window.size >= MAX_LINE_MIB * MDR_MIB)
            MDR_CHECK(mdr_fail(err, MDR_UNSUPPORTED,
                               "%s, line %" PRIu64 ": it passes the limit of %d MiB", location,
                               reader.line_number + 1, MAX_LINE_MIB));
    }
    if (!reader.has_actions) status = mdr_fail(err, MDR_CORRUPT, "%s is empty", location);
cleanup:
    mdr_tree_free(&reader.tree);
    mdr_buffer_free(&window);
    mdr_file_close(file);
    return status;
}

mdr_status mdr_commit_visit(mdr_store *store, const char *root, int64_t version, uint64_t size,
                            mdr_action_visitor visit, void *state, mdr_error *err) {
    char *location = mdr_format(MDR_COMMIT_FORMAT, root, version);
    if (!location) return mdr_no_memory(err);
    mdr_status status = mdr_json_actions_visit(store, location, size, visit, state, err);
    mdr_free(location);
    return status;
}
