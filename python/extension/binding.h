/* The extension meander._native. It moves values between Python and the public C API.
 *
 * An operation is a function of a bind_call, listed in one of the tables at the end. It describes
 * its options and result as tables of bind_field, and calls the library inside BIND_RUN().
 *
 * No thread holds the GIL while it is in the library, whose threads may need it for a callback.
 * Unless it says otherwise, a function here needs the GIL, returns a new reference, and fails by
 * returning NULL or false with an exception set. */
#ifndef MEANDER_BINDING_H
#define MEANDER_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <meander/meander.h>

/* Values */

typedef enum {
    BIND_BOOL,
    BIND_INT64,
    BIND_UINT64,
    BIND_DOUBLE,
    BIND_TEXT,
    BIND_TEXTS,
    BIND_PROPERTIES,
    BIND_SIZE,     /* An option only: bytes, or a text such as "1GiB". */
    BIND_DURATION, /* An option only: a timedelta, or a text such as "7d". */
    BIND_SWITCH,   /* An option only: an int64_t that is 1 for True and -1 for False. */
    BIND_WRITE,    /* A result only: an mdr_write_summary, whose fields join its parent's. */
    BIND_TOTALS    /* A result only: an mdr_file_totals. */
} bind_kind;

/* A struct's member, and its keyword or key. A table of them ends with {0}. */
typedef struct {
    const char *name;
    bind_kind kind;
    size_t offset;
    size_t count_offset; /* Of BIND_TEXTS. */
    bool nonzero;        /* The library reads zero or no items as "not given", so refuse them. */
} bind_field;

/* clang-format off */
#define BIND_KIND_OF(type, member) _Generic(((type *)0)->member,                                   \
    bool: BIND_BOOL, int64_t: BIND_INT64, uint64_t: BIND_UINT64, double: BIND_DOUBLE,              \
    const char *: BIND_TEXT, mdr_properties: BIND_PROPERTIES, mdr_write_summary: BIND_WRITE,       \
    mdr_file_totals: BIND_TOTALS)
#define FIELD_NAMED(name, type, member) {name, BIND_KIND_OF(type, member), offsetof(type, member)}
#define FIELD(type, member) FIELD_NAMED(#member, type, member)
#define FIELD_NONZERO(type, member)                                                                \
    {#member, BIND_KIND_OF(type, member), offsetof(type, member), .nonzero = true}
#define FIELD_TEXTS(type, member, count)                                                           \
    {#member, BIND_TEXTS, offsetof(type, member), offsetof(type, count)}
/* clang-format on */

/* None for NULL. Bytes that are not UTF-8 become surrogates, as in os.fsdecode(). */
PyObject *bind_text(const char *text);
PyObject *bind_texts(const char *const *texts, size_t count);
PyObject *bind_properties(mdr_properties properties);
/* A struct as a dict. */
PyObject *bind_record(const void *record, const bind_field *fields);
/* Sets a key, and returns the dict. It takes over both references, either of which may be NULL. */
PyObject *bind_with(PyObject *dict, const char *key, PyObject *value);
/* Takes over `item`, which may be NULL. */
bool bind_append(PyObject *list, PyObject *item);
/* Stores `value` in its member of `record`. What that points to lives as long as `kept`, a list. */
bool bind_store(void *record, const bind_field *field, PyObject *value, PyObject *kept);

/* Sessions */

typedef struct bind_session bind_session;

/* Lent by its capsule. */
bind_session *bind_session_of(PyObject *capsule);
mdr_session *bind_session_handle(const bind_session *session);
/* The session that a provider is made for. */
bind_session *bind_session_requesting(const mdr_storage_request *request);
/* Where the exception of the session's latest failed callback is kept. */
PyObject **bind_session_cause(bind_session *session);
/* While this thread has somewhere to put an exception, the library's checks for cancellation run
 * Python's signal handlers, and cancel when one raises. NULL ends that. Needs no GIL. */
void bind_catch_signals(PyObject **exception);

/* Errors and callbacks */

/* Raises the exception of `status`, and returns NULL. `session` may be NULL. */
PyObject *bind_raise(bind_session *session, mdr_status status, const mdr_error *err);
/* Clears the exception that is set, and returns it. */
PyObject *bind_take_exception(void);

typedef struct {
    bool held;
    PyGILState_STATE state;
    PyObject *type, *value, *traceback; /* What was being raised before. */
    bind_session *session;
} bind_gil;

/* Takes the GIL on any thread. False once Python is exiting; call bind_leave() all the same. */
bool bind_enter(bind_gil *gil, bind_session *session);
/* Turns an exception, if one is set, into a status. Without `err` it is reported as unraisable. */
mdr_status bind_leave(bind_gil *gil, mdr_error *err);

/* Calls */

typedef struct {
    PyObject *session_capsule;
    bind_session *context;
    mdr_session *session;
    PyObject *arguments; /* The keywords that are still to be read. */
    PyObject *kept;      /* Whatever the options point into. */
    PyObject *items;     /* A list, which bind_collect() fills. */
    bool item_lost;
    const char *location;
    bool opens_table;
    mdr_table *table; /* Open inside BIND_RUN(), when `opens_table`. */
    PyThreadState *thread;
    mdr_error err;
} bind_call;

/* Removes a keyword's value and lends it for the call. None when it was not given. */
PyObject *bind_take(bind_call *call, const char *name);
/* Fills the members whose keywords are given and are not None. */
bool bind_read(bind_call *call, void *options, const bind_field *fields);
bool bind_read_layout(bind_call *call, mdr_layout_options *layout);
bool bind_read_input(bind_call *call, mdr_input *input);
bool bind_read_scan(bind_call *call, mdr_scan_options *options);
/* Without the keyword `runner`, it has no `run`. */
bool bind_read_runner(bind_call *call, mdr_runner *runner);

/* Evaluates a call of the library without the GIL, and raises its failure. A keyword that nothing
 * has read is an error first. */
#define BIND_RUN(call, expression) (bind_begin(call) && bind_end(call, (expression)))
bool bind_begin(bind_call *call);
bool bind_end(bind_call *call, mdr_status status);

/* For the library's callbacks, which have no GIL: adds a record to `call->items`. */
mdr_status bind_collect(bind_call *call, const void *record, const bind_field *fields,
                        mdr_error *err);
/* Adds `call->items` to a result, as bind_with() does. */
PyObject *bind_with_items(PyObject *result, const char *key, bind_call *call);

/* Arrow */

/* Capsules of the Arrow PyCapsule interface. *out is the struct inside, released until filled. */
PyObject *bind_schema_capsule(struct ArrowSchema **out);
PyObject *bind_array_capsule(struct ArrowArray **out);
PyObject *bind_stream_capsule(struct ArrowArrayStream **out);
/* A (schema, array) pair of capsules, with a copy of `schema`. On success `array` is moved. */
PyObject *bind_batch(const struct ArrowSchema *schema, struct ArrowArray *array);

/* What the module offers */

typedef struct {
    const char *name;
    PyObject *(*run)(bind_call *call);
    bool opens_table;
} bind_operation;

extern const bind_operation bind_write_operations[], bind_row_operations[], bind_index_operations[],
    bind_inspect_operations[], bind_scan_operations[], bind_storage_operations[],
    bind_task_operations[];
extern PyMethodDef bind_session_functions[], bind_call_functions[], bind_stream_functions[],
    bind_provider_functions[], bind_inner_functions[];

/* Shared by the operations */

/* Opens a session from the call's keywords, and returns its capsule. */
PyObject *bind_open_session(bind_call *call);
/* Takes over a scan of the call's session, and returns its capsule and its version. */
PyObject *bind_scan(bind_call *call, mdr_scan *scan);
/* An mdr_merge_function whose state is a Python function. */
mdr_status bind_merge_function(void *function, const struct ArrowSchema *schema,
                               struct ArrowArray *stored, struct ArrowArray *incoming,
                               struct ArrowSchema *merged_schema, struct ArrowArray *merged,
                               mdr_error *err);
/* A stream of the scan in a capsule, which keeps `owner` alive and may be used with or without the
 * GIL. */
PyObject *bind_scan_stream(mdr_scan *scan, bind_session *session, PyObject *owner);
/* A provider that Python may call, until bind_inner_revoke(). */
PyObject *bind_inner(const mdr_storage_provider *provider);
void bind_inner_revoke(PyObject *capsule);

#endif
