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
const converter as_total =
    STRUCT_OF(caskit_shardcounter_total, F(status), F(lost), F(total), F(epoch), F(n),
              F(incarnation), F(shards), F(expires_at_ms), F(behind));
static const converter as_flushed =
    STRUCT_OF(caskit_shardcounter_flushed, F(sent), F(kept), F(unknown));

/* The fields of the class Total. */
typedef struct total_record {
    int64_t total, expires_at_ms;
    uint64_t epoch, n, incarnation, shards, lost_shard, lost_base, behind;
} total_record;

static const converter as_record =
    STRUCT_OF(total_record, F(total), OPTIONAL_TIME(expires_at), F(epoch), F(n), F(incarnation),
              F(shards), FLAG(lost_shard), FLAG(lost_base), FLAG(behind));

/* It is looked up at first use, and never freed. */
static PyTypeObject *total_class(void) {
    static PyObject *_Atomic known;
    if (!known) {
        PyObject *module = PyImport_ImportModule("caskit._counter");
        known = module ? PyObject_GetAttrString(module, "Total") : NULL;
        Py_XDECREF(module);
    }
    return (PyTypeObject *)known;
}

/* A Total, None for a counter that is not found, or the status of a failure. Python would take
 * longer to make a page of them than memcached takes to answer. */
static PyObject *answer_to_python(call_object *call, const field *what, const void *place) {
    (void)call, (void)what;
    const caskit_shardcounter_total *it = place;
    if (it->status != CASKIT_OK && it->status != CASKIT_STATE_LOST) {
        return it->status == CASKIT_NOT_FOUND ? Py_NewRef(Py_None) : PyLong_FromLong(it->status);
    }
    total_record record = {.total = it->total,
                           .expires_at_ms = it->expires_at_ms,
                           .epoch = it->epoch,
                           .n = it->n,
                           .incarnation = it->incarnation,
                           .shards = it->shards,
                           .lost_shard = it->lost & CASKIT_SHARDCOUNTER_LOST_SHARD,
                           .lost_base = it->lost & CASKIT_SHARDCOUNTER_LOST_BASE,
                           .behind = it->behind};
    call_object maker = {.record_type = total_class()};
    return maker.record_type ? struct_to_python(&maker, &(field){.type = &as_record}, &record)
                             : NULL;
}

const converter as_answer = {sizeof(caskit_shardcounter_total), NULL, answer_to_python,
                             (field[]){{0}}, NULL};

static caskit_status on_merged(void *context, caskit_bytes name,
                               const caskit_shardcounter_total *total) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = answer_to_python(NULL, &(field){0}, total);
    Py_XDECREF(
        call_back(context, Py_BuildValue("(y#N)", name.data, (Py_ssize_t)name.size, answer)));
    return end_callback(context, gil);
}

OPERATION(shardcounter_open, RESULT(counters), HANDLE(client), TEXT(family), STRUCT(options));
OPERATION(shardcounter_add, HANDLE(counters), BYTES(name), INT64(delta));
OPERATION(shardcounter_add_buffered, HANDLE(counters), BYTES(name), INT64(delta));
OPERATION(shardcounter_flush, HANDLE(counters), RESULT(flushed));
OPERATION(shardcounter_grow, HANDLE(counters), BYTES(name), UINT64(shards));
OPERATION(shardcounter_get, HANDLE(counters), BYTES(name), RESULT(answer));
OPERATION(shardcounter_merge, HANDLE(counters), BYTES(name), RESULT(answer));
OPERATION(shardcounter_get_many, HANDLE(counters), EACH(bytes, name),
          RESULT_FOR_EACH(answer, name));
OPERATION(shardcounter_merge_many, HANDLE(counters), EACH(bytes, name),
          RESULT_FOR_EACH(answer, name));
OPERATION(shardcounter_get_merged, HANDLE(counters), EACH(bytes, name),
          RESULT_FOR_EACH(answer, name));
OPERATION(shardcounter_find_misses, HANDLE(counters), EACH(bytes, name),
          RESULT_FOR_EACH(total, name));
OPERATION(shardcounter_merge_touched, HANDLE(counters), CONSTANT(on_merged), FUNCTION(function));
OPERATION(shardcounter_restore, HANDLE(counters), BYTES(name), INT64(seed), UINT64(epoch),
          UINT64(incarnation), RESULT(answer));
OPERATION(shardcounter_delete, HANDLE(counters), CONSTANT(NULL), EACH(bytes, name));
