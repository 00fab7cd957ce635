/* Making a scan, and the operations on one. */
#include "binding.h"

static const char capsule_name[] = "meander.scan";

/* The capsule's context is that of its session, whose callbacks must outlive the scan. */
static void close_scan(PyObject *capsule) {
    mdr_scan *scan = PyCapsule_GetPointer(capsule, capsule_name);
    PyThreadState *thread = PyEval_SaveThread();
    mdr_scan_close(scan);
    PyEval_RestoreThread(thread);
    Py_DECREF((PyObject *)PyCapsule_GetContext(capsule));
}

bool bind_read_scan(bind_call *call, mdr_scan_options *options) {
    static const bind_field option_fields[] = {
        FIELD(mdr_scan_options, where),
        {"select", BIND_TEXTS, offsetof(mdr_scan_options, select),
         offsetof(mdr_scan_options, select_count), .nonzero = true},
        FIELD(mdr_scan_options, version),
        FIELD(mdr_scan_options, limit),
        FIELD(mdr_scan_options, sample),
        FIELD(mdr_scan_options, fresh),
        {"pattern", BIND_TEXTS, offsetof(mdr_scan_options, patterns),
         offsetof(mdr_scan_options, pattern_count), .nonzero = true},
        {0},
    };
    *options = (mdr_scan_options)MDR_SCAN_OPTIONS_INIT;
    return bind_read(call, options, option_fields);
}

PyObject *bind_scan(bind_call *call, mdr_scan *scan) {
    PyObject *capsule = PyCapsule_New(scan, capsule_name, close_scan);
    if (!capsule) {
        mdr_scan_close(scan);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(call->session_capsule));
    return Py_BuildValue("(NL)", capsule, (long long)mdr_scan_version(scan));
}

static PyObject *make_scan(bind_call *call) {
    mdr_scan_options options;
    mdr_scan *scan;
    if (!bind_read_scan(call, &options) ||
        !BIND_RUN(call, mdr_table_scan(&scan, call->table, &options, &call->err)))
        return NULL;
    return bind_scan(call, scan);
}

static mdr_scan *take_scan(bind_call *call) {
    PyObject *capsule = bind_take(call, "scan");
    return capsule ? PyCapsule_GetPointer(capsule, capsule_name) : NULL;
}

static PyObject *schema(bind_call *call) {
    mdr_scan *scan = take_scan(call);
    struct ArrowSchema *out;
    PyObject *capsule = scan ? bind_schema_capsule(&out) : NULL;
    if (capsule && !BIND_RUN(call, mdr_scan_schema(scan, out, &call->err))) Py_CLEAR(capsule);
    return capsule;
}

static PyObject *stream(bind_call *call) {
    mdr_scan *scan = take_scan(call);
    return scan ? bind_scan_stream(scan, call->context, call->session_capsule) : NULL;
}

static PyObject *count(bind_call *call) {
    mdr_scan *scan = take_scan(call);
    uint64_t rows;
    if (!scan || !BIND_RUN(call, mdr_scan_count(scan, &rows, &call->err))) return NULL;
    return PyLong_FromUnsignedLongLong(rows);
}

static PyObject *save(bind_call *call) {
    static const bind_field option_fields[] = {
        FIELD(mdr_output_options, format),
        FIELD(mdr_output_options, compression),
        FIELD(mdr_output_options, guard_formulas),
        {0},
    };
    static const bind_field result_fields[] = {
        FIELD(mdr_output_result, rows), FIELD(mdr_output_result, bytes), {0}};
    mdr_output_options options = MDR_OUTPUT_OPTIONS_INIT;
    mdr_output_result result = MDR_OUTPUT_RESULT_INIT;
    mdr_scan *scan = take_scan(call);
    if (!scan || !bind_read(call, &options, option_fields) ||
        !BIND_RUN(call, mdr_scan_save(scan, call->location, &options, &result, &call->err)))
        return NULL;
    return bind_record(&result, result_fields);
}

static PyObject *explain(bind_call *call) {
    static const bind_field result_fields[] = {
        FIELD(mdr_explain_result, files_total),
        FIELD(mdr_explain_result, files_read),
        FIELD(mdr_explain_result, cubes_read),
        FIELD(mdr_explain_result, rows_total),
        FIELD(mdr_explain_result, rows_read),
        FIELD(mdr_explain_result, columns_total),
        FIELD(mdr_explain_result, columns_read),
        FIELD(mdr_explain_result, files_pruned_by_partition),
        FIELD(mdr_explain_result, files_pruned_by_statistics),
        FIELD(mdr_explain_result, cubes_pruned),
        FIELD(mdr_explain_result, rows_pruned_by_partition),
        FIELD(mdr_explain_result, rows_pruned_by_file),
        FIELD(mdr_explain_result, rows_pruned_by_cube),
        FIELD(mdr_explain_result, rows_pruned_by_page),
        FIELD(mdr_explain_result, files_pruned_by_sample),
        FIELD(mdr_explain_result, rows_pruned_by_sample),
        FIELD(mdr_explain_result, sample_note),
        FIELD(mdr_explain_result, sources_total),
        FIELD(mdr_explain_result, sources_read),
        {0},
    };
    mdr_explain_result result = MDR_EXPLAIN_RESULT_INIT;
    mdr_scan *scan = take_scan(call);
    if (!scan || !BIND_RUN(call, mdr_scan_explain(scan, &result, &call->err))) return NULL;
    return bind_record(&result, result_fields);
}

const bind_operation bind_scan_operations[] = {
    {"scan", make_scan, .opens_table = true},
    {"scan_schema", schema},
    {"scan_stream", stream},
    {"scan_count", count},
    {"scan_save", save},
    {"scan_explain", explain},
    {0},
};
