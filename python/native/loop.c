/* A caskit_loop. An event loop watches all its sockets through one epoll descriptor. */
#include "native.h"

#include <sys/epoll.h>
#include <unistd.h>

/* If epoll refuses a socket, the calls that need it end at their deadline. */
static void on_socket(void *context, int socket, uint32_t events) {
    const loop_object *self = context;
    struct epoll_event wanted = {.events = (events & CASKIT_READABLE ? EPOLLIN : 0U) |
                                           (events & CASKIT_WRITABLE ? EPOLLOUT : 0U),
                                 .data.fd = socket};
    if (self->owner == getpid() &&
        epoll_ctl(self->epoll, events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, socket, &wanted) != 0 &&
        events) {
        epoll_ctl(self->epoll, EPOLL_CTL_ADD, socket, &wanted);
    }
}

/* It may run without the GIL. If there is no room, the library asks again. */
static void on_lookup(void *context, size_t index) {
    loop_object *self = context;
    if (self->lookup_count < Py_ARRAY_LENGTH(self->lookups)) {
        self->lookups[self->lookup_count++] = index;
    }
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    handle_object *client;
    int for_event_loop;
    if (!PyArg_ParseTuple(arguments, "O!p", &handle_type, &client, &for_event_loop)) {
        return NULL;
    }
    if (client->type != &as_client) {
        return PyErr_Format(PyExc_TypeError, "the handle is not a client");
    }
    loop_object *self = (loop_object *)PyType_GenericAlloc(type, 0);
    if (!self) {
        return NULL;
    }
    self->client = (handle_object *)Py_NewRef((PyObject *)client);
    self->owner = getpid();
    self->epoll = for_event_loop ? epoll_create1(EPOLL_CLOEXEC) : -1;
    caskit_loop_options options =
        CASKIT_LOOP_OPTIONS(.on_socket = for_event_loop ? on_socket : NULL, .context = self,
                            .max_calls = CASKIT_LOOP_MAX_CALLS, .skip_lookups = 1,
                            .on_lookup = on_lookup);
    if (for_event_loop && self->epoll < 0) {
        PyErr_SetFromErrno(PyExc_OSError);
    } else if (caskit_loop_new(&self->loop, client->pointer, &options, NULL) != CASKIT_OK) {
        PyErr_NoMemory();
    }
    if (!self->loop) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static void deallocate(PyObject *object) {
    loop_object *self = (loop_object *)object;
    caskit_loop_free(self->loop);
    if (self->epoll >= 0) {
        close(self->epoll);
    }
    Py_DECREF(self->client);
    Py_TYPE(object)->tp_free(object);
}

static void serve_sockets(loop_object *self) {
    struct epoll_event ready[CASKIT_MAX_SERVERS];
    int count = epoll_wait(self->epoll, ready, CASKIT_MAX_SERVERS, 0);
    for (int i = 0; i < count; i++) {
        uint32_t events = ready[i].events, failure = EPOLLERR | EPOLLHUP;
        caskit_loop_progress(self->loop, ready[i].data.fd,
                             (events & (EPOLLIN | failure) ? CASKIT_READABLE : 0) |
                                 (events & (EPOLLOUT | failure) ? CASKIT_WRITABLE : 0));
    }
    if (count <= 0) {
        caskit_loop_progress(self->loop, CASKIT_NO_SOCKET, 0);
    }
}

static PyObject *progress(PyObject *object, PyObject *unused) {
    (void)unused;
    loop_object *self = (loop_object *)object;
    if (self->busy) {
        return PyErr_Format(PyExc_RuntimeError, "the loop is in use");
    }
    self->busy = true;
    serve_sockets(self);
    self->busy = false;
    PyObject *calls = PyList_New(0);
    for (caskit_call *done; calls && (done = caskit_loop_take_done(self->loop));) {
        call_object *call = caskit_call_context(done);
        call->done = true;
        if (PyList_Append(calls, (PyObject *)call) != 0) {
            Py_CLEAR(calls);
        }
    }
    return calls;
}

static PyObject *timeout_ms(PyObject *object, PyObject *unused) {
    (void)unused;
    return PyLong_FromLongLong(caskit_loop_timeout_ms(((loop_object *)object)->loop));
}

static PyObject *descriptor(PyObject *object, PyObject *unused) {
    (void)unused;
    return PyLong_FromLong(((loop_object *)object)->epoll);
}

static PyObject *set_addresses(PyObject *object, PyObject *arguments) {
    Py_ssize_t index;
    const char *addresses;
    caskit_error error;
    if (!PyArg_ParseTuple(arguments, "ns", &index, &addresses)) {
        return NULL;
    }
    caskit_loop *loop = ((loop_object *)object)->loop;
    if (caskit_loop_set_addresses(loop, (size_t)index, addresses, &error) != CASKIT_OK) {
        return PyErr_Format(PyExc_ValueError, "%s", error.message);
    }
    Py_RETURN_NONE;
}

static PyObject *take_lookup(PyObject *object, PyObject *unused) {
    (void)unused;
    loop_object *self = (loop_object *)object;
    if (self->lookup_count == 0) {
        Py_RETURN_NONE;
    }
    size_t index = self->lookups[--self->lookup_count];
    const char *name = caskit_client_server_name(self->client->pointer, index);
    return Py_BuildValue("(nN)", (Py_ssize_t)index, PyUnicode_DecodeFSDefault(name));
}

static PyMethodDef methods[] = {
    {"fileno", descriptor, METH_NOARGS, NULL},
    {"progress", progress, METH_NOARGS, NULL},
    {"set_addresses", set_addresses, METH_VARARGS, NULL},
    {"take_lookup", take_lookup, METH_NOARGS, NULL},
    {"timeout_ms", timeout_ms, METH_NOARGS, NULL},
    {0},
};

PyTypeObject loop_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "caskit._native.Loop",
    .tp_basicsize = sizeof(loop_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = create,
    .tp_methods = methods,
    .tp_dealloc = deallocate,
};
