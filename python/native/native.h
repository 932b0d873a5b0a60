/*
 * caskit._native: the C API as named operations. It converts values and owns memory, and decides
 * nothing. What a Python program sees is in python/caskit.
 *
 * An operation takes its arguments in order, names the place for its result, and then runs a
 * blocking function: see declare.h. A failed take sets a Python exception, after which the rest
 * does nothing.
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
    PyVarObject ob_base;
    loop_object *loop; /* NULL for an operation that runs at once. */
    caskit_call *call; /* NULL once it has ended. */
    bool done;
    caskit_error error;
    PyObject *arguments;
    Py_ssize_t taken;
    PyObject *kept;        /* A list of the objects that hold converted arguments and results. */
    handle_object *parent; /* The first handle among the arguments. */
    PyObject *callback;
    PyObject *handles_callback; /* That of the first handle that has one, which lends it. */
    PyTypeObject *record_type;  /* If not NULL, each struct becomes one of these, and no dict. */
    field result_field;
    void *result;
    Py_ssize_t result_count; /* -1 for a single value. */
    max_align_t given[];     /* The arguments as the function takes them. */
};

typedef struct operation {
    const char *name;
    size_t size; /* Of `given`. */
    void (*take)(call_object *call, void *given);
    caskit_call_fn run;
    struct operation *next;
} operation;

extern PyTypeObject call_type, handle_type, loop_type;

/* convert.c */

extern const converter as_uint8, as_uint32, as_uint64, as_int64, as_double, as_bytes, as_name,
    as_text, as_path, as_char_array, as_uint64_array, as_object, as_flag, as_duration,
    as_optional_duration, as_optional_time;

/* Call it once, before any converter. False after an exception. */
bool import_datetime(void);

bool struct_from_python(call_object *call, const field *what, PyObject *object, void *place);
PyObject *struct_to_python(call_object *call, const field *what, const void *place);
/* Gives a new list or tuple its items, and returns it. NULL, in or out, follows an exception. */
PyObject *fill_from_array(PyObject *sequence, call_object *call, const field *what,
                          const void *array);

/* handle.c */

bool handle_from_python(call_object *call, const field *what, PyObject *object, void *place);
PyObject *handle_to_python(call_object *call, const field *what, const void *place);

extern const converter as_client;

/* arguments.c */

/* Steals the reference, and keeps the object until the call has ended. False for NULL. */
bool keep(call_object *call, PyObject *object);

void take(call_object *call, const converter *type, const char *name, void *place);
void *take_struct(call_object *call, const converter *type, const char *name);
void *take_array(call_object *call, const converter *type, const char *name, size_t *count);
/* The context for `call_back`; NULL if the argument is None. A handle that the call makes keeps it.
 */
void *take_callback(call_object *call);
void take_record_type(call_object *call);

/* Zeroed room for what the call returns to Python, with any `struct_size` set. */
void *result(call_object *call, const converter *type);
void *result_array(call_object *call, const converter *type, size_t count);
/* Steals the reference. */
caskit_status return_object(call_object *call, PyObject *object);
/* For rows that the library passes to a callback. That argument is a list. Steals the reference. */
void append_to_last_argument(const call_object *call, PyObject *row);

/* module.c */

/* Runs while the extension is being loaded. */
void add_operation(operation *added);

/* call.c */

/* Gives the outcome. */
PyObject *call_run(const operation *chosen, PyObject *arguments, bool without_gil);
/* Whether it may run a Python function, of its own or of one of its handles. */
PyObject *call_calls_back(const operation *chosen, PyObject *arguments);
/* Gives the call, or the outcome if it could not start. */
PyObject *call_start(const operation *chosen, PyObject *arguments, loop_object *loop);

/* With the GIL held, calls the function with a tuple, which it steals. NULL after an exception. */
PyObject *call_back(void *context, PyObject *arguments);
/* Ends each callback, and gives the GIL back. It sets any exception aside, to be raised when the
 * call has ended. */
caskit_status end_callback(void *context, PyGILState_STATE gil);
/* A whole callback, which appends a struct to the last argument. It runs no Python code, and so no
 * signal handler, whose exception could not stop the call from here. */
void collect_row(call_object *call, const converter *type, const void *row);

/* sigterm.c */

/* Makes SIGTERM call the job in a thread before it ends the process. Does nothing if the program
 * has its own use for the signal. */
PyObject *before_sigterm(PyObject *module, PyObject *job);

#endif
