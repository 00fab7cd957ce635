/* Finding an operation, reading its keywords, and running it without the GIL. */
#include "binding.h"

PyObject *bind_take(bind_call *call, const char *name) {
    PyObject *value = PyObject_CallMethod(call->arguments, "pop", "sO", name, Py_None);
    return bind_append(call->kept, value) ? value : NULL;
}

bool bind_read(bind_call *call, void *options, const bind_field *field) {
    for (; field->name; field++) {
        PyObject *value = bind_take(call, field->name);
        if (!value || (value != Py_None && !bind_store(options, field, value, call->kept)))
            return false;
    }
    return true;
}

bool bind_begin(bind_call *call) {
    Py_ssize_t position = 0;
    PyObject *keyword;
    if (PyDict_Next(call->arguments, &position, &keyword, NULL)) {
        PyErr_Format(PyExc_TypeError, "unexpected keyword argument %R", keyword);
        return false;
    }
    call->thread = PyEval_SaveThread();
    if (!call->opens_table) return true;
    mdr_status status = mdr_table_open(&call->table, call->session, call->location, &call->err);
    return status == MDR_OK || bind_end(call, status);
}

bool bind_end(bind_call *call, mdr_status status) {
    mdr_table_close(call->table);
    call->table = NULL;
    PyEval_RestoreThread(call->thread);
    if (status != MDR_OK) bind_raise(call->context, status, &call->err);
    /* Its traceback may lead back to the session, and the collector cannot see into a capsule. */
    if (call->context) Py_CLEAR(*bind_session_cause(call->context));
    return status == MDR_OK;
}

mdr_status bind_collect(bind_call *call, const void *record, const bind_field *fields,
                        mdr_error *err) {
    bind_gil gil;
    if (bind_enter(&gil, NULL) && !bind_append(call->items, bind_record(record, fields)))
        call->item_lost = true;
    return bind_leave(&gil, err);
}

PyObject *bind_with_items(PyObject *result, const char *key, bind_call *call) {
    return bind_with(result, key, call->item_lost ? PyErr_NoMemory() : Py_NewRef(call->items));
}

static const bind_operation *find_operation(const char *name) {
    static const bind_operation *const tables[] = {bind_write_operations, bind_row_operations,
                                                   bind_index_operations, bind_inspect_operations,
                                                   bind_scan_operations,  bind_storage_operations,
                                                   bind_task_operations,  NULL};
    for (const bind_operation *const *table = tables; *table; table++)
        for (const bind_operation *operation = *table; operation->name; operation++)
            if (strcmp(operation->name, name) == 0) return operation;
    PyErr_Format(PyExc_SystemError, "no operation \"%s\"", name);
    return NULL;
}

static PyObject *run(bind_call *call, PyObject *(*function)(bind_call *), PyObject *keywords) {
    static const bind_field common[] = {FIELD(bind_call, location), {0}};
    PyObject *result = NULL;
    call->location = "";
    if ((call->arguments = PyDict_Copy(keywords)) && (call->kept = PyList_New(0)) &&
        (call->items = PyList_New(0)) && bind_read(call, call, common))
        result = function(call);
    Py_XDECREF(call->arguments);
    Py_XDECREF(call->kept);
    Py_XDECREF(call->items);
    return result;
}

static PyObject *open_session(PyObject *module, PyObject *settings) {
    return run(&(bind_call){0}, bind_open_session, settings);
}

static PyObject *call_operation(PyObject *module, PyObject *arguments) {
    bind_call call = {0};
    const char *name;
    PyObject *keywords;
    const bind_operation *operation;
    if (!PyArg_ParseTuple(arguments, "OsO", &call.session_capsule, &name, &keywords) ||
        !(call.context = bind_session_of(call.session_capsule)) ||
        !(operation = find_operation(name)))
        return NULL;
    call.session = bind_session_handle(call.context);
    call.opens_table = operation->opens_table;
    return run(&call, operation->run, keywords);
}

PyMethodDef bind_call_functions[] = {
    {"open_session", open_session, METH_O},
    {"call", call_operation, METH_VARARGS},
    {0},
};
