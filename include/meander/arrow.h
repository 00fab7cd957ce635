/* The Arrow C data and stream interfaces, through which rows enter and leave the library.
 *
 * Apache Arrow fixes these layouts and the names of their guards, so this header can stand beside
 * any other that declares them: https://arrow.apache.org/docs/format/CDataInterface.html
 *
 * Whoever holds one of these structs calls its `release` once. A NULL `release` marks a struct that
 * was released, or whose content was moved elsewhere. */
#ifndef MEANDER_ARROW_H
#define MEANDER_ARROW_H

#include <meander/core.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

/* A field and its type. Rows are a struct ("+s") with a child for each column. */
struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

/* The values of a field, in the buffers that its format prescribes. */
struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

/* Arrays of one schema, for one thread at a time. The getters return 0 or an errno value, which
 * `get_last_error` explains. After the last array, `get_next` gives a released one. */
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

#ifdef __cplusplus
}
#endif

#endif
