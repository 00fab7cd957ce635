/* Statuses into exceptions and back. meander.errors knows which is which. */
#include "binding.h"

/* Takes over `arguments`. */
static PyObject *ask_errors(const char *function, PyObject *arguments) {
    PyObject *module = arguments ? PyImport_ImportModule("meander.errors") : NULL;
    PyObject *answer = module ? PyObject_CallMethod(module, function, "O", arguments) : NULL;
    Py_XDECREF(module);
    Py_XDECREF(arguments);
    return answer;
}

PyObject *bind_raise(bind_session *session, mdr_status status, const mdr_error *err) {
    PyObject *cause = session ? *bind_session_cause(session) : NULL;
    PyObject *exception =
        ask_errors("_from_status", Py_BuildValue("(iNO)", (int)status, bind_text(err->message),
                                                 cause ? cause : Py_None));
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *bind_take_exception(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback) PyException_SetTraceback(value, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return value;
}

static mdr_status fail(mdr_error *err, mdr_status status, const char *message) {
    if (!err) return status;
    err->code = status;
    snprintf(err->message, sizeof err->message, "%s", message);
    return status;
}

static mdr_status take_status(bind_session *session, mdr_error *err) {
    PyObject *exception = bind_take_exception();
    PyObject *answer = ask_errors("_to_status", PyTuple_Pack(1, exception));
    int status = MDR_NOMEM;
    const char *message = "out of memory";
    if (!answer || !PyArg_ParseTuple(answer, "is", &status, &message)) PyErr_Clear();
    fail(err, (mdr_status)status, message);
    Py_XDECREF(answer);
    if (session) {
        PyObject *older = *bind_session_cause(session);
        *bind_session_cause(session) = exception;
        exception = older;
    }
    Py_XDECREF(exception);
    return (mdr_status)status;
}

bool bind_enter(bind_gil *gil, bind_session *session) {
    *gil = (bind_gil){.held = Py_IsInitialized(), .session = session};
    if (!gil->held) return false;
    gil->state = PyGILState_Ensure();
    PyErr_Fetch(&gil->type, &gil->value, &gil->traceback);
    return true;
}

mdr_status bind_leave(bind_gil *gil, mdr_error *err) {
    if (!gil->held) return fail(err, MDR_CANCELLED, "Python is exiting");
    mdr_status status = MDR_OK;
    if (PyErr_Occurred() && err) {
        status = take_status(gil->session, err);
    } else if (PyErr_Occurred()) {
        status = MDR_IO;
        PyErr_WriteUnraisable(NULL);
    }
    PyErr_Restore(gil->type, gil->value, gil->traceback);
    PyGILState_Release(gil->state);
    return status;
}
