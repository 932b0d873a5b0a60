/* The client and the update loop. */
#include "declare.h"

static void free_client(void *client) {
    caskit_client_free(client);
}

const converter as_client = HANDLE_OF(free_client);
HANDLE_TYPE(values, caskit_values_close);

static const converter as_client_options =
    STRUCT_OF(caskit_client_options, F(servers), F(key_namespace), F(timeout_ms), F(max_attempts),
              F(cache_bytes), AS(path, tls_ca_file), AS(path, tls_cert_file),
              AS(path, tls_key_file), F(tls_server_name), F(user), F(password), F(cluster));
static const converter as_counts =
    STRUCT_OF(caskit_counts, F(calls), F(round_trips), F(conflicts), F(retries), F(errors));
static const converter as_values_options =
    STRUCT_OF(caskit_values_options, F(repeat_after_loss), F(share_writes));
static const converter as_update_result =
    STRUCT_OF(caskit_update_result, F(incarnation), F(version));

static caskit_status client_servers(call_object *call, const caskit_client *client,
                                    caskit_error *error) {
    (void)error;
    size_t count = caskit_client_server_count(client);
    const char **names = result_array(call, &as_text, count);
    for (size_t i = 0; names && i < count; i++) {
        names[i] = caskit_client_server_name(client, i);
    }
    return CASKIT_OK;
}

static caskit_status client_disconnect(caskit_client *client, caskit_error *error) {
    (void)error;
    caskit_client_disconnect(client);
    return CASKIT_OK;
}

static caskit_status client_metrics(call_object *call, const caskit_client *client,
                                    caskit_error *error) {
    char *text = NULL;
    caskit_status status = caskit_metrics_text(&text, client, error);
    if (status == CASKIT_OK) {
        return_object(call, PyUnicode_FromString(text));
    }
    caskit_metrics_free(text);
    return status;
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
    return end_callback(context, gil);
}

_Static_assert(sizeof(caskit_status) == sizeof(uint32_t), "statuses are read as 32 bits");

OPERATION(client_new, RESULT(client), STRUCT(client_options));
OWN_OPERATION(client_servers, THIS_CALL, HANDLE(client));
OWN_OPERATION(client_metrics, THIS_CALL, HANDLE(client));
OWN_OPERATION(client_disconnect, HANDLE(client));
OPERATION(client_counts, HANDLE(client), RESULT(counts));
OPERATION(values_open, RESULT(values), HANDLE(client), TEXT(family), STRUCT(values_options));
OPERATION(update, HANDLE(values), BYTES(name), CONSTANT(on_update), FUNCTION(function),
          RESULT(update_result));
OPERATION(update_many, HANDLE(values), EACH(bytes, name), CONSTANT(on_update), FUNCTION(function),
          RESULT_FOR_EACH(uint32, name));
