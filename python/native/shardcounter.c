#include "shardcounter.h"

#include <caskit/shardcounter_sync.h>

/* Closing flushes the buffer, and so may wait for a server. */
static void free_counters(void *counters) {
    PyThreadState *thread = PyEval_SaveThread();
    caskit_error error;
    caskit_status status = caskit_shardcounter_close(counters, &error);
    PyEval_RestoreThread(thread);
    if (status != CASKIT_OK) {
        PySys_FormatStderr("caskit: buffered adds may be lost: %s\n", error.message);
    }
}

const converter as_counters = HANDLE_OF(free_counters);

static const converter as_options =
    STRUCT_OF(caskit_shardcounter_options, F(shards), F(max_shards), F(hot_adds_per_s),
              F(lifetime_ms), F(buffer_ms), F(buffer_counters), F(max_touched), F(track_changes));
const converter as_total = STRUCT_OF(caskit_shardcounter_total, F(status), F(lost), F(total),
                                     F(epoch), F(n), F(incarnation), F(shards), F(expires_at_ms));
static const converter as_flushed =
    STRUCT_OF(caskit_shardcounter_flushed, F(sent), F(kept), F(unknown));

static caskit_status on_merged(void *context, caskit_bytes name,
                               const caskit_shardcounter_total *total) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *fields = struct_to_python(NULL, &(field){.type = &as_total}, total);
    Py_XDECREF(
        call_back(context, Py_BuildValue("(y#N)", name.data, (Py_ssize_t)name.size, fields)));
    return end_callback(context, gil);
}

OPERATION(shardcounter_open, RESULT(counters), HANDLE(client), TEXT(family), STRUCT(options));
OPERATION(shardcounter_add, HANDLE(counters), BYTES(name), INT64(delta));
OPERATION(shardcounter_add_buffered, HANDLE(counters), BYTES(name), INT64(delta));
OPERATION(shardcounter_flush, HANDLE(counters), RESULT(flushed));
OPERATION(shardcounter_grow, HANDLE(counters), BYTES(name), UINT64(shards));
OPERATION(shardcounter_get, HANDLE(counters), BYTES(name), RESULT(total));
OPERATION(shardcounter_merge, HANDLE(counters), BYTES(name), RESULT(total));
OPERATION(shardcounter_get_many, HANDLE(counters), EACH(bytes, name), RESULT_FOR_EACH(total, name));
OPERATION(shardcounter_merge_many, HANDLE(counters), EACH(bytes, name),
          RESULT_FOR_EACH(total, name));
OPERATION(shardcounter_get_merged, HANDLE(counters), EACH(bytes, name),
          RESULT_FOR_EACH(total, name));
OPERATION(shardcounter_find_misses, HANDLE(counters), EACH(bytes, name),
          RESULT_FOR_EACH(total, name));
OPERATION(shardcounter_merge_touched, HANDLE(counters), CONSTANT(on_merged), FUNCTION(function));
OPERATION(shardcounter_restore, HANDLE(counters), BYTES(name), INT64(seed), UINT64(epoch),
          UINT64(incarnation), RESULT(total));
