/*
 * caskit._native: the C API as named operations. It converts values and owns memory, and decides
 * nothing. What a Python program sees is in python/caskit.
 *
 * An operation takes its arguments in order, names the place for its result, and calls the library
 * through START or RUN. A failed take sets a Python exception, after which the rest does nothing.
 *
 * It needs no GIL: Python gives a loop and its calls to one thread at a time, and never changes an
 * argument during its call. Only handles are shared.
 */
#ifndef NATIVE_H
#define NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <caskit/core.h>

#include <stdbool.h>

typedef struct call_object call_object;
typedef struct field field;

/* How one C type is converted. A struct is a dict of its fields, in which None stands for zero. */
typedef struct converter {
    size_t size;
    bool (*from_python)(call_object *call, const field *what, PyObject *object, void *place);
    PyObject *(*to_python)(call_object *call, const field *what, const void *place);
    field *fields;        /* Of a struct. The list ends with a NULL name. */
    void (*free)(void *); /* Of a handle. */
} converter;

/* A member of a struct, or an argument. Messages call it by its name. */
struct field {
    const char *name;
    const converter *type;
    size_t offset;
    size_t size;
    PyObject *_Atomic key; /* A member's name as a str, made at first use and never freed. */
};

/* Owns one pointer from the library. Its parent outlives it, in whatever order Python lets go. */
typedef struct handle_object {
    PyObject ob_base;
    const converter *type;
    void *pointer;
    struct handle_object *parent;
    PyObject *callback;
} handle_object;

typedef struct loop_object {
    PyObject ob_base;
    caskit_loop *loop;
    handle_object *client;
    int epoll;   /* Watches all the loop's sockets for an event loop; else -1. */
    pid_t owner; /* A forked child shares `epoll`, and must leave it alone. */
    bool busy;   /* The library is running, and must not be entered again. */
    /* The servers whose addresses the library has asked for, and Python has not yet heard of. */
    size_t lookups[CASKIT_MAX_SERVERS];
    size_t lookup_count;
} loop_object;

/* One operation. It owns all that the library borrows, until the library has let go. */
struct call_object {
    PyObject ob_base;
    loop_object *loop; /* NULL for an operation that needs no server. */
    caskit_call *call; /* NULL once it has ended. */
    bool done;
    caskit_error error;
    PyObject *arguments;
    Py_ssize_t taken;
    PyObject *kept;        /* A list of the objects that hold converted arguments and results. */
    handle_object *parent; /* The first handle among the arguments. */
    PyObject *callback;
    field result_field;
    void *result;
    Py_ssize_t result_count; /* -1 for a single value. */
};

typedef struct operation {
    const char *name;
    caskit_status (*perform)(call_object *call);
} operation;

extern PyTypeObject call_type, handle_type, loop_type;

/* Each list ends with a NULL name. */
extern const operation bloom_operations[], cart_operations[], cluster_operations[],
    core_operations[], counter_sync_operations[], idgen_operations[], lock_operations[],
    ratelimit_operations[], shardcounter_operations[];

#define OPERATION(function)                                                                        \
    { #function, function }

#define RUN(self, function, ...)                                                                   \
    (PyErr_Occurred() ? CASKIT_INVALID_ARGUMENT : function(__VA_ARGS__, &(self)->error))
#define START(self, function, ...)                                                                 \
    RUN(self, function, &(self)->call, (self)->loop ? (self)->loop->loop : NULL, __VA_ARGS__)

/* convert.c */

extern const converter as_uint8, as_uint32, as_uint64, as_int64, as_double, as_bytes, as_text,
    as_path, as_char_array, as_uint64_array, as_object;

bool struct_from_python(call_object *call, const field *what, PyObject *object, void *place);
PyObject *struct_to_python(call_object *call, const field *what, const void *place);

#define MEMBER(type, name) (((type *)NULL)->name)
#define FIELD_AS(converter, type, name)                                                            \
    { #name, converter, offsetof(type, name), sizeof(__typeof__(MEMBER(type, name))), NULL }
/* clang-format off */
#define FIELD(type, name)                                                                          \
    FIELD_AS(_Generic(MEMBER(type, name),                                                          \
                      uint32_t: &as_uint32, uint64_t: &as_uint64, int64_t: &as_int64,              \
                      double: &as_double, caskit_bytes: &as_bytes, const char *: &as_text,         \
                      char *: &as_char_array, uint64_t *: &as_uint64_array), type, name)
#define STRUCT(type, ...)                                                                          \
    {sizeof(type), struct_from_python, struct_to_python, (field[]){__VA_ARGS__, {0}}, NULL}
/* clang-format on */

/* handle.c */

bool handle_from_python(call_object *call, const field *what, PyObject *object, void *place);
PyObject *handle_to_python(call_object *call, const field *what, const void *place);

#define HANDLE(free)                                                                               \
    { sizeof(void *), handle_from_python, handle_to_python, NULL, free }

extern const converter as_client;

/* arguments.c */

/* Steals the reference, and keeps the object until the call has ended. False for NULL. */
bool keep(call_object *call, PyObject *object);

/* Zeroed room that lasts as long. NULL after any failure. */
void *allocate(call_object *call, size_t count, size_t size);

uint64_t take_uint64(call_object *call, const char *name);
int64_t take_int64(call_object *call, const char *name);
caskit_bytes take_bytes(call_object *call, const char *name);
/* For a handle, text or path. */
void *take_pointer(call_object *call, const converter *type, const char *name);
void *take_struct(call_object *call, const converter *type, const char *name);
void *take_array(call_object *call, const converter *type, const char *name, size_t *count);
/* The context for `call_back`; NULL if the argument is None. A handle that the call makes keeps it.
 */
void *take_callback(call_object *call);

/* Zeroed room for what the call returns to Python, with any `struct_size` set. */
void *result(call_object *call, const converter *type);
void *result_array(call_object *call, const converter *type, size_t count);
/* Steals the reference. */
caskit_status return_object(call_object *call, PyObject *object);

/* call.c */

PyObject *call_perform(loop_object *loop, const operation *chosen, PyObject *arguments);

/* With the GIL held, calls the function with a tuple, which it steals. NULL after an exception. */
PyObject *call_back(void *context, PyObject *arguments);
/* Ends each callback. It sets any exception aside, to be raised when the call has ended. */
caskit_status callback_status(void *context);

/* sigterm.c */

/* Makes SIGTERM call the job in a thread before it ends the process. Does nothing if the program
 * has its own use for the signal. */
PyObject *before_sigterm(PyObject *module, PyObject *job);

#endif
