/* A pointer from the library, freed when Python no longer refers to it. */
#include "native.h"

bool handle_from_python(call_object *call, const field *what, PyObject *object, void *place) {
    handle_object *handle = (handle_object *)object;
    if (!Py_IS_TYPE(object, &handle_type) || handle->type != what->type) {
        PyErr_Format(PyExc_TypeError, "%s is not a handle of the right kind", what->name);
        return false;
    }
    call->parent = call->parent ? call->parent : handle;
    call->handles_callback = call->handles_callback ? call->handles_callback : handle->callback;
    *(void **)place = handle->pointer;
    return true;
}

/* Takes over the pointer. NULL is None. */
PyObject *handle_to_python(call_object *call, const field *what, const void *place) {
    void *pointer = *(void *const *)place;
    if (!pointer) {
        Py_RETURN_NONE;
    }
    handle_object *self = PyObject_GC_New(handle_object, &handle_type);
    if (!self) {
        what->type->free(pointer);
        return NULL;
    }
    self->type = what->type;
    self->pointer = pointer;
    self->parent = (handle_object *)Py_XNewRef((PyObject *)call->parent);
    self->callback = Py_XNewRef(call->callback);
    PyObject_GC_Track(self);
    return (PyObject *)self;
}

/* There is no tp_clear, so the collector breaks a cycle elsewhere and never frees a parent first.
 */
static int traverse(PyObject *object, visitproc visit, void *arg) {
    handle_object *self = (handle_object *)object;
    Py_VISIT(self->parent);
    Py_VISIT(self->callback);
    return 0;
}

static void deallocate(PyObject *object) {
    handle_object *self = (handle_object *)object;
    PyObject_GC_UnTrack(self);
    self->type->free(self->pointer);
    Py_XDECREF(self->callback);
    Py_XDECREF(self->parent);
    PyObject_GC_Del(self);
}

PyTypeObject handle_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "caskit._native.Handle",
    .tp_basicsize = sizeof(handle_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = traverse,
    .tp_dealloc = deallocate,
};
