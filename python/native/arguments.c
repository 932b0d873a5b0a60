/* How an operation reads its arguments, and says where its result goes. */
#include "native.h"

bool keep(call_object *call, PyObject *object) {
    bool kept = object && PyList_Append(call->kept, object) == 0;
    Py_XDECREF(object);
    return kept;
}

static void free_room(PyObject *capsule) {
    PyMem_Free(PyCapsule_GetPointer(capsule, NULL));
}

/* Zeroed room that lasts until the call has ended. NULL after any failure. */
static void *allocate(call_object *call, size_t count, size_t size) {
    if (PyErr_Occurred()) {
        return NULL;
    }
    void *room = PyMem_Calloc(count, size);
    PyObject *capsule = room ? PyCapsule_New(room, NULL, free_room) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(room);
    }
    return keep(call, capsule) ? room : NULL;
}

static PyObject *take_object(call_object *call) {
    return PyErr_Occurred() ? NULL : PyTuple_GetItem(call->arguments, call->taken++);
}

void take(call_object *call, const converter *type, const char *name, void *place) {
    PyObject *object = take_object(call);
    if (object) {
        type->from_python(call, &(field){.name = name, .type = type}, object, place);
    }
}

void *take_struct(call_object *call, const converter *type, const char *name) {
    void *value = allocate(call, 1, type->size);
    take(call, type, name, value);
    return value;
}

/* The argument is a tuple, so that it cannot change while the library reads its items. */
void *take_array(call_object *call, const converter *type, const char *name, size_t *count) {
    PyObject *tuple = take_object(call);
    Py_ssize_t size = tuple ? PyTuple_Size(tuple) : 0;
    char *array = allocate(call, (size_t)size, type->size);
    field element = {.name = name, .type = type};
    for (Py_ssize_t i = 0; array && i < size; i++) {
        char *place = array + (size_t)i * type->size;
        if (!type->from_python(call, &element, PyTuple_GET_ITEM(tuple, i), place)) {
            array = NULL;
        }
    }
    *count = array ? (size_t)size : 0;
    return array;
}

/* An event loop runs the function outside its task, where it would miss the task's context
 * variables. Gives a new reference. */
static PyObject *in_callers_context(const call_object *call, PyObject *function) {
    if (!call->loop || call->loop->epoll < 0) {
        return Py_NewRef(function);
    }
    PyObject *context = PyContext_CopyCurrent();
    PyObject *run = context ? PyObject_GetAttrString(context, "run") : NULL;
    /* A method is a function with its first argument bound. */
    PyObject *bound = run ? PyMethod_New(run, function) : NULL;
    Py_XDECREF(run);
    Py_XDECREF(context);
    return bound;
}

void *take_callback(call_object *call) {
    PyObject *function = take_object(call);
    if (function && function != Py_None) {
        call->callback = Py_BuildValue("[NO]", in_callers_context(call, function), Py_None);
    }
    return call->callback;
}

void take_record_type(call_object *call) {
    PyObject *type = take_object(call);
    if (type && PyType_Check(type)) {
        call->record_type = (PyTypeObject *)type;
    } else if (type) {
        PyErr_SetString(PyExc_SystemError, "the type of a record must be a class");
    }
}

void *result_array(call_object *call, const converter *type, size_t count) {
    call->result = allocate(call, count, type->size);
    call->result_field = (field){.name = "result", .type = type};
    call->result_count = (Py_ssize_t)count;
    for (size_t i = 0; call->result && type->fields && i < count; i++) {
        *(size_t *)((char *)call->result + i * type->size) = type->size;
    }
    return call->result;
}

void *result(call_object *call, const converter *type) {
    void *place = result_array(call, type, 1);
    call->result_count = -1;
    return place;
}

caskit_status return_object(call_object *call, PyObject *object) {
    PyObject **place = keep(call, object) ? result(call, &as_object) : NULL;
    if (place) {
        *place = object;
    }
    return CASKIT_OK;
}

void append_to_last_argument(const call_object *call, PyObject *row) {
    if (row) {
        PyList_Append(PyTuple_GET_ITEM(call->arguments, PyTuple_GET_SIZE(call->arguments) - 1),
                      row);
        Py_DECREF(row);
    }
}
