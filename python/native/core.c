/* The client and the update loop. */
#include "native.h"

static void free_client(void *client) {
    caskit_client_free(client);
}

static void free_values(void *values) {
    caskit_values_close(values);
}

const converter as_client = HANDLE(free_client);
static const converter as_values = HANDLE(free_values);

#define F(name) FIELD(caskit_client_options, name)
#define PATH(name) FIELD_AS(&as_path, caskit_client_options, name)
static const converter as_client_options =
    STRUCT(caskit_client_options, F(servers), F(key_namespace), F(timeout_ms), F(max_attempts),
           F(cache_bytes), PATH(tls_ca_file), PATH(tls_cert_file), PATH(tls_key_file),
           F(tls_server_name), F(user), F(password), F(cluster));
#undef F

#define F(name) FIELD(caskit_counts, name)
static const converter as_counts =
    STRUCT(caskit_counts, F(calls), F(round_trips), F(conflicts), F(retries), F(errors));
#undef F

#define F(name) FIELD(caskit_values_options, name)
static const converter as_values_options =
    STRUCT(caskit_values_options, F(repeat_after_loss), F(share_writes));
#undef F

#define F(name) FIELD(caskit_update_result, name)
static const converter as_update_result = STRUCT(caskit_update_result, F(incarnation), F(version));
#undef F

static caskit_status client_new(call_object *call) {
    caskit_client_options *options = take_struct(call, &as_client_options, "options");
    if (options) {
        /* For the flush of counters that are collected, which is the one call outside a loop. */
        options->transport = CASKIT_TRANSPORT_PIPELINED;
    }
    return RUN(call, caskit_client_new, result(call, &as_client), options);
}

static caskit_status client_servers(call_object *call) {
    const caskit_client *client = take_pointer(call, &as_client, "client");
    size_t count = caskit_client_server_count(client);
    const char **names = result_array(call, &as_text, count);
    for (size_t i = 0; names && i < count; i++) {
        names[i] = caskit_client_server_name(client, i);
    }
    return CASKIT_OK;
}

static caskit_status client_counts(call_object *call) {
    const caskit_client *client = take_pointer(call, &as_client, "client");
    return RUN(call, caskit_client_counts, client, result(call, &as_counts));
}

static caskit_status client_metrics(call_object *call) {
    const caskit_client *client = take_pointer(call, &as_client, "client");
    char *text = NULL;
    caskit_status status = RUN(call, caskit_metrics_text, &text, client);
    if (status == CASKIT_OK) {
        return_object(call, PyUnicode_FromString(text));
    }
    caskit_metrics_free(text);
    return status;
}

static caskit_status values_open(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    const char *family = take_pointer(call, &as_text, "family");
    const caskit_values_options *options = take_struct(call, &as_values_options, "options");
    return RUN(call, caskit_values_open, result(call, &as_values), client, family, options);
}

/* The Python function answers None to keep the value, and else (bytes or None, lifetime). */
static caskit_status on_update(void *context, const caskit_value *current, caskit_change *change) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer =
        call_back(context, Py_BuildValue("(ny#KKL)", (Py_ssize_t)current->index,
                                         current->bytes.data, (Py_ssize_t)current->bytes.size,
                                         current->incarnation, current->version, current->now_ms));
    const char *data;
    Py_ssize_t size;
    unsigned long long lifetime_ms;
    if (answer && answer != Py_None &&
        PyArg_ParseTuple(answer, "z#K", &data, &size, &lifetime_ms)) {
        if (data) {
            caskit_change_write(change, (caskit_bytes){data, (size_t)size}, lifetime_ms);
        } else {
            caskit_change_delete(change);
        }
    }
    Py_XDECREF(answer);
    caskit_status status = callback_status(context);
    PyGILState_Release(gil);
    return status;
}

static caskit_status update(call_object *call) {
    caskit_values *values = take_pointer(call, &as_values, "values");
    caskit_bytes name = take_bytes(call, "name");
    void *function = take_callback(call);
    return START(call, caskit_update_start, values, name, on_update, function,
                 result(call, &as_update_result));
}

_Static_assert(sizeof(caskit_status) == sizeof(uint32_t), "statuses are read as 32 bits");

static caskit_status update_many(call_object *call) {
    size_t count;
    caskit_values *values = take_pointer(call, &as_values, "values");
    const caskit_bytes *names = take_array(call, &as_bytes, "each name", &count);
    void *function = take_callback(call);
    return START(call, caskit_update_many_start, values, names, count, on_update, function,
                 result_array(call, &as_uint32, count));
}

const operation core_operations[] = {
    OPERATION(update),         OPERATION(update_many),
    OPERATION(values_open),    OPERATION(client_new),
    OPERATION(client_servers), OPERATION(client_counts),
    OPERATION(client_metrics), {0},
};
