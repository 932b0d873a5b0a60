/* The cluster's calls. They have no `_start` form, so they block, without the GIL. */
#include "native.h"

#include <caskit/cluster.h>

#define F(name) FIELD(caskit_cluster_info, name)
static const converter as_info =
    STRUCT(caskit_cluster_info, F(id), F(epoch), F(phase), F(unconfirmed));
#undef F

#define F(name) FIELD(caskit_cluster_server, name)
static const converter as_server =
    STRUCT(caskit_cluster_server, F(name), F(member), F(stays),
           FIELD_AS(&as_uint32, caskit_cluster_server, problem.status), F(problem.message),
           F(has_no_dump));
#undef F

#define F(name) FIELD(caskit_cluster_load, name)
static const converter as_load =
    STRUCT(caskit_cluster_load, F(name), F(keys), F(leaving_keys), F(leaving_bytes),
           F(arriving_keys), F(arriving_bytes), F(stray_keys));
#undef F

#define F(name) FIELD(caskit_cluster_progress, name)
static const converter as_progress = STRUCT(caskit_cluster_progress, F(step), F(done), F(total));
#undef F

#define F(name) FIELD(caskit_cluster_options, name)
static const converter as_options = STRUCT(caskit_cluster_options, F(dry_run), F(dead), F(no_copy));
#undef F

#define F(name) FIELD(caskit_cluster_changed, name)
static const converter as_changed =
    STRUCT(caskit_cluster_changed, F(epoch), F(moved_keys), F(moved_bytes), F(freeze_ms));
#undef F

/* Appends to the call's last argument, a list. This runs no Python code, and so no signal handler,
 * whose exception could not stop the call from here. */
static void collect(call_object *call, const converter *type, const void *row) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *list = PyTuple_GET_ITEM(call->arguments, PyTuple_GET_SIZE(call->arguments) - 1);
    PyObject *fields = struct_to_python(call, &(field){.type = type}, row);
    if (fields) {
        PyList_Append(list, fields);
    }
    Py_XDECREF(fields);
    (void)callback_status(call->callback);
    PyGILState_Release(gil);
}

static void on_server(void *context, const caskit_cluster_server *server) {
    collect(context, &as_server, server);
}

static void on_load(void *context, const caskit_cluster_load *load) {
    collect(context, &as_load, load);
}

static caskit_status on_progress(void *context, const caskit_cluster_progress *progress) {
    call_object *call = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *fields = struct_to_python(call, &(field){.type = &as_progress}, progress);
    Py_XDECREF(call_back(call->callback, Py_BuildValue("(N)", fields)));
    caskit_status status = callback_status(call->callback);
    PyGILState_Release(gil);
    return status;
}

/* Takes the options, the function for the progress, and the list for the loads. */
static caskit_cluster_options *take_options(call_object *call) {
    caskit_cluster_options *options = take_struct(call, &as_options, "options");
    if (take_callback(call) && options) {
        options->on_load = on_load;
        options->on_progress = on_progress;
        options->context = call;
    }
    return options;
}

/* Gives NULL, and keeps the GIL, if an argument was refused. */
static PyThreadState *release_gil(void) {
    return PyErr_Occurred() ? NULL : PyEval_SaveThread();
}

static caskit_status with_gil_again(PyThreadState *thread, caskit_status status) {
    PyEval_RestoreThread(thread);
    return status;
}

static caskit_status cluster_init(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    PyThreadState *thread = release_gil();
    return thread ? with_gil_again(thread, caskit_cluster_init(client, &call->error))
                  : CASKIT_INVALID_ARGUMENT;
}

static caskit_status cluster_show(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    take_callback(call); /* It is never called, but holds any exception from `collect`. */
    caskit_cluster_info *info = result(call, &as_info);
    PyThreadState *thread = release_gil();
    return thread ? with_gil_again(thread,
                                   caskit_cluster_show(client, info, on_server, call, &call->error))
                  : CASKIT_INVALID_ARGUMENT;
}

static caskit_status cluster_change(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    const char *servers = take_pointer(call, &as_text, "servers");
    const caskit_cluster_options *options = take_options(call);
    caskit_cluster_changed *changed = result(call, &as_changed);
    PyThreadState *thread = release_gil();
    return thread ? with_gil_again(thread, caskit_cluster_change(client, servers, options, changed,
                                                                 &call->error))
                  : CASKIT_INVALID_ARGUMENT;
}

static caskit_status cluster_abort(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    const caskit_cluster_options *options = take_options(call);
    caskit_cluster_changed *changed = result(call, &as_changed);
    PyThreadState *thread = release_gil();
    return thread ? with_gil_again(thread,
                                   caskit_cluster_abort(client, options, changed, &call->error))
                  : CASKIT_INVALID_ARGUMENT;
}

static caskit_status cluster_dissolve(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    take_callback(call); /* As in cluster_show. */
    PyThreadState *thread = release_gil();
    return thread ? with_gil_again(thread,
                                   caskit_cluster_dissolve(client, on_server, call, &call->error))
                  : CASKIT_INVALID_ARGUMENT;
}

const operation cluster_operations[] = {
    OPERATION(cluster_abort), OPERATION(cluster_change), OPERATION(cluster_dissolve),
    OPERATION(cluster_init),  OPERATION(cluster_show),   {0},
};
