/* From C values to Python's. */
#include "binding.h"

static const bind_field write_fields[] = {
    FIELD(mdr_write_summary, committed),    FIELD(mdr_write_summary, version),
    FIELD(mdr_write_summary, files_added),  FIELD(mdr_write_summary, files_removed),
    FIELD(mdr_write_summary, rows_written), {0},
};

static const bind_field totals_fields[] = {FIELD(mdr_file_totals, files),
                                           FIELD(mdr_file_totals, rows),
                                           FIELD(mdr_file_totals, bytes),
                                           {0}};

PyObject *bind_text(const char *text) {
    if (!text) return Py_NewRef(Py_None);
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

bool bind_append(PyObject *list, PyObject *item) {
    bool added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return added;
}

PyObject *bind_texts(const char *const *texts, size_t count) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        if (!bind_append(list, bind_text(texts[i]))) Py_CLEAR(list);
    return list;
}

PyObject *bind_with(PyObject *dict, const char *key, PyObject *value) {
    PyObject *name = dict && value ? bind_text(key) : NULL;
    if (!name || PyDict_SetItem(dict, name, value) < 0) Py_CLEAR(dict);
    Py_XDECREF(name);
    Py_XDECREF(value);
    return dict;
}

PyObject *bind_properties(mdr_properties properties) {
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < properties.count; i++)
        dict = bind_with(dict, properties.items[i].key, bind_text(properties.items[i].value));
    return dict;
}

/* Of a field that is not itself a record. */
static PyObject *value_of(const char *record, const bind_field *field) {
    const void *member = record + field->offset;
    switch (field->kind) {
    case BIND_BOOL: return PyBool_FromLong(*(const bool *)member);
    case BIND_INT64: return PyLong_FromLongLong(*(const int64_t *)member);
    case BIND_UINT64: return PyLong_FromUnsignedLongLong(*(const uint64_t *)member);
    case BIND_DOUBLE: return PyFloat_FromDouble(*(const double *)member);
    case BIND_TEXT: return bind_text(*(const char *const *)member);
    case BIND_PROPERTIES: return bind_properties(*(const mdr_properties *)member);
    case BIND_TEXTS:
        return bind_texts(*(const char *const *const *)member,
                          *(const size_t *)(record + field->count_offset));
    default: return PyErr_Format(PyExc_SystemError, "%s cannot be a result", field->name);
    }
}

static PyObject *with_fields(PyObject *dict, const char *record, const bind_field *field) {
    for (; dict && field->name; field++) {
        const char *member = record + field->offset;
        if (field->kind == BIND_WRITE)
            dict = with_fields(dict, member, write_fields);
        else if (field->kind == BIND_TOTALS)
            dict = bind_with(dict, field->name, bind_record(member, totals_fields));
        else
            dict = bind_with(dict, field->name, value_of(record, field));
    }
    return dict;
}

PyObject *bind_record(const void *record, const bind_field *fields) {
    return with_fields(PyDict_New(), record, fields);
}
