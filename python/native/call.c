/* An operation from its start to its outcome: (status, message, value, a callback's exception). */
#include "native.h"

#include <structmember.h>

/* Older versions of Python always have the GIL. */
#ifndef Py_BEGIN_CRITICAL_SECTION
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* A callback is a list of these two. Threads share the one that a handle keeps. */
enum {
    FUNCTION,
    EXCEPTION
};

PyObject *call_back(void *context, PyObject *arguments) {
    PyObject *answer =
        arguments ? PyObject_CallObject(PyList_GET_ITEM(context, FUNCTION), arguments) : NULL;
    Py_XDECREF(arguments);
    return answer;
}

static void set_exception_aside(void *context) {
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback) {
        PyException_SetTraceback(exception, traceback);
    }
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    Py_BEGIN_CRITICAL_SECTION(context);
    /* In a batch the first exception is reported, unless a later one is an order to stop. */
    if (PyList_GET_ITEM(context, EXCEPTION) == Py_None ||
        !PyErr_GivenExceptionMatches(exception, PyExc_Exception)) {
        PyList_SetItem(context, EXCEPTION, exception);
    } else {
        Py_DECREF(exception);
    }
    Py_END_CRITICAL_SECTION();
}

caskit_status end_callback(void *context, PyGILState_STATE gil) {
    bool raised = PyErr_Occurred();
    if (raised) {
        set_exception_aside(context);
    }
    PyGILState_Release(gil);
    return raised ? CASKIT_IO_ERROR : CASKIT_OK;
}

void collect_row(call_object *call, const converter *type, const void *row) {
    PyGILState_STATE gil = PyGILState_Ensure();
    append_to_last_argument(call, struct_to_python(call, &(field){.type = type}, row));
    (void)end_callback(call->callback, gil);
}

static PyObject *take_exception(call_object *self, caskit_status status) {
    PyObject *callback = self->callback;
    if (!callback && status == CASKIT_IO_ERROR) {
        callback = self->handles_callback;
    }
    if (!callback) {
        Py_RETURN_NONE;
    }
    PyObject *exception;
    Py_BEGIN_CRITICAL_SECTION(callback);
    exception = PyList_GET_ITEM(callback, EXCEPTION);
    PyList_SET_ITEM(callback, EXCEPTION, Py_NewRef(Py_None));
    Py_END_CRITICAL_SECTION();
    return exception;
}

static PyObject *convert_result(call_object *self) {
    const field *what = &self->result_field;
    if (!self->result) {
        Py_RETURN_NONE;
    }
    if (self->result_count < 0) {
        return what->type->to_python(self, what, self->result);
    }
    return fill_from_array(PyList_New(self->result_count), self, what, self->result);
}

static void release_arguments(call_object *self) {
    self->result = NULL;
    self->parent = NULL;
    self->handles_callback = NULL;
    Py_CLEAR(self->callback);
    Py_CLEAR(self->kept);
    Py_CLEAR(self->arguments);
}

static PyObject *make_outcome(call_object *self, caskit_status status) {
    const char *text = self->error.message;
    PyObject *value = convert_result(self);
    PyObject *message =
        value ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace") : NULL;
    PyObject *outcome =
        Py_BuildValue("(iNNN)", (int)status, message, value, take_exception(self, status));
    release_arguments(self);
    return outcome;
}

static bool may_enter(const call_object *self) {
    if (!self->call || self->loop->busy) {
        PyErr_SetString(PyExc_RuntimeError, "the call has ended, or its loop is in use");
        return false;
    }
    return true;
}

static PyObject *end(PyObject *object, PyObject *unused) {
    (void)unused;
    call_object *self = (call_object *)object;
    if (!may_enter(self)) {
        return NULL;
    }
    self->loop->busy = true;
    caskit_status status = caskit_call_cancel(self->call, &self->error);
    self->loop->busy = false;
    self->call = NULL;
    return make_outcome(self, status);
}

static PyObject *wait_until_done(PyObject *object, PyObject *milliseconds) {
    call_object *self = (call_object *)object;
    long long timeout_ms = PyLong_AsLongLong(milliseconds);
    if (PyErr_Occurred() || !may_enter(self)) {
        return NULL;
    }
    self->loop->busy = true;
    PyThreadState *thread = PyEval_SaveThread();
    caskit_loop_wait(self->loop->loop, timeout_ms);
    PyEval_RestoreThread(thread);
    self->loop->busy = false;
    for (caskit_call *done; (done = caskit_loop_take_done(self->loop->loop));) {
        ((call_object *)caskit_call_context(done))->done = true;
    }
    return PyBool_FromLong(self->done);
}

static void deallocate(PyObject *object) {
    call_object *self = (call_object *)object;
    if (self->call && self->loop->busy) {
        /* The library may still write here and cannot be told to stop, so the memory must stay. */
        Py_SET_REFCNT(object, 1);
        return;
    }
    if (self->call) {
        PyObject *type, *exception, *traceback;
        PyErr_Fetch(&type, &exception, &traceback);
        Py_XDECREF(end(object, NULL));
        PyErr_Restore(type, exception, traceback);
    }
    release_arguments(self);
    Py_XDECREF(self->loop);
    Py_TYPE(object)->tp_free(object);
}

/* NULL if an argument is refused. */
static call_object *new_call(const operation *chosen, PyObject *arguments, loop_object *loop) {
    call_object *self = (call_object *)PyType_GenericAlloc(&call_type, (Py_ssize_t)chosen->size);
    if (!self) {
        return NULL;
    }
    self->loop = (loop_object *)Py_XNewRef((PyObject *)loop);
    self->arguments = Py_NewRef(arguments);
    self->kept = PyList_New(0);
    chosen->take(self, self->given);
    if (PyErr_Occurred()) {
        Py_CLEAR(self);
    }
    return self;
}

/* For a call that is on no loop. Steals the reference. */
static PyObject *end_at_once(call_object *self, caskit_status status) {
    PyObject *outcome = PyErr_Occurred() ? NULL : make_outcome(self, status);
    Py_DECREF(self);
    return outcome;
}

PyObject *call_run(const operation *chosen, PyObject *arguments, bool without_gil) {
    call_object *self = new_call(chosen, arguments, NULL);
    if (!self) {
        return NULL;
    }
    PyThreadState *thread = without_gil ? PyEval_SaveThread() : NULL;
    caskit_status status = chosen->run(self->given, &self->error);
    if (thread) {
        PyEval_RestoreThread(thread);
    }
    return end_at_once(self, status);
}

PyObject *call_calls_back(const operation *chosen, PyObject *arguments) {
    call_object *self = new_call(chosen, arguments, NULL);
    PyObject *answer = self ? PyBool_FromLong(self->callback || self->handles_callback) : NULL;
    Py_XDECREF(self);
    return answer;
}

PyObject *call_start(const operation *chosen, PyObject *arguments, loop_object *loop) {
    call_object *self = new_call(chosen, arguments, loop);
    if (!self) {
        return NULL;
    }
    caskit_status status =
        caskit_call_start(&self->call, loop->loop, chosen->run, self->given, &self->error);
    if (status != CASKIT_OK) {
        return end_at_once(self, status);
    }
    caskit_call_set_context(self->call, self);
    return (PyObject *)self;
}

static PyMethodDef methods[] = {
    {"end", end, METH_NOARGS, NULL},
    {"wait", wait_until_done, METH_O, NULL},
    {0},
};

static PyMemberDef members[] = {{"done", T_BOOL, offsetof(call_object, done), READONLY, NULL}, {0}};

/* The collector does not know of calls, so it never clears what one has lent to the library. */
PyTypeObject call_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "caskit._native.Call",
    .tp_basicsize = sizeof(call_object),
    .tp_itemsize = 1,
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_methods = methods,
    .tp_members = members,
    .tp_dealloc = deallocate,
};
