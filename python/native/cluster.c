/* The cluster's calls. They take seconds, so Python runs them on no loop, and without the GIL.
 * Each but `init` ends with two arguments: a function for the progress, and a list for the rows. */
#include "declare.h"

#include <caskit/cluster.h>

static const converter as_info = STRUCT_OF(caskit_cluster_info, F(id), F(epoch), F(phase));
static const converter as_server =
    STRUCT_OF(caskit_cluster_server, F(name), FLAG(member), FLAG(stays), AS(uint32, problem.status),
              F(problem.message), FLAG(has_no_dump));
static const converter as_load =
    STRUCT_OF(caskit_cluster_load, F(name), F(keys), F(leaving_keys), F(leaving_bytes),
              F(arriving_keys), F(arriving_bytes), F(stray_keys));
static const converter as_progress = STRUCT_OF(caskit_cluster_progress, F(step), F(done), F(total));
static const converter as_options =
    STRUCT_OF(caskit_cluster_options, F(dry_run), F(dead), F(no_copy));
static const converter as_changed =
    STRUCT_OF(caskit_cluster_changed, F(epoch), F(moved_keys), F(moved_bytes), DURATION(freeze));

static void on_server(void *context, const caskit_cluster_server *server) {
    collect_row(context, &as_server, server);
}

static void on_load(void *context, const caskit_cluster_load *load) {
    collect_row(context, &as_load, load);
}

static caskit_status on_progress(void *context, const caskit_cluster_progress *progress) {
    call_object *call = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *fields = struct_to_python(call, &(field){.type = &as_progress}, progress);
    Py_XDECREF(call_back(call->callback, Py_BuildValue("(N)", fields)));
    return end_callback(call->callback, gil);
}

static caskit_cluster_options *with_callbacks(caskit_cluster_options *options, call_object *call) {
    options->on_load = on_load;
    options->on_progress = on_progress;
    options->context = call;
    return options;
}

/* The options, which lead the library's callbacks to this call and its function. */
/* clang-format off */
#define OPTIONS                                                                                    \
    (void *options; call_object *call;,                                                            \
     given->options = take_struct(call, &as_options, "options"); take_callback(call);              \
     given->call = call;,                                                                          \
     with_callbacks(given->options, given->call))
/* clang-format on */

OPERATION(cluster_init, HANDLE(client));
OPERATION(cluster_show, HANDLE(client), RESULT(info), ROWS(on_server));
OPERATION(cluster_change, HANDLE(client), TEXT(servers), OPTIONS, RESULT(changed));
OPERATION(cluster_abort, HANDLE(client), OPTIONS, RESULT(changed));
OPERATION(cluster_dissolve, HANDLE(client), ROWS(on_server));
