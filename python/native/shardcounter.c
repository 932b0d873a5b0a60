#include "shardcounter.h"

#include <caskit/shardcounter_async.h>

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

const converter as_counters = HANDLE(free_counters);

#define F(name) FIELD(caskit_shardcounter_options, name)
static const converter as_options =
    STRUCT(caskit_shardcounter_options, F(shards), F(max_shards), F(hot_adds_per_s), F(lifetime_ms),
           F(buffer_ms), F(buffer_counters), F(max_touched), F(track_changes));
#undef F

#define F(name) FIELD(caskit_shardcounter_total, name)
const converter as_total = STRUCT(caskit_shardcounter_total, F(status), F(lost), F(total), F(epoch),
                                  F(n), F(incarnation), F(shards), F(expires_at_ms));
#undef F

#define F(name) FIELD(caskit_shardcounter_flushed, name)
static const converter as_flushed =
    STRUCT(caskit_shardcounter_flushed, F(sent), F(kept), F(unknown));
#undef F

static caskit_status counter_open(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    const char *family = take_pointer(call, &as_text, "family");
    const caskit_shardcounter_options *options = take_struct(call, &as_options, "options");
    return RUN(call, caskit_shardcounter_open, result(call, &as_counters), client, family, options);
}

static caskit_status add(call_object *call, __typeof__(caskit_shardcounter_add_start) *start) {
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    caskit_bytes name = take_bytes(call, "name");
    int64_t delta = take_int64(call, "delta");
    return START(call, start, counters, name, delta);
}

static caskit_status counter_add(call_object *call) {
    return add(call, caskit_shardcounter_add_start);
}

static caskit_status counter_add_buffered(call_object *call) {
    return add(call, caskit_shardcounter_add_buffered_start);
}

static caskit_status counter_flush(call_object *call) {
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    return START(call, caskit_shardcounter_flush_start, counters, result(call, &as_flushed));
}

static caskit_status counter_grow(call_object *call) {
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    caskit_bytes name = take_bytes(call, "name");
    uint64_t shards = take_uint64(call, "shards");
    return START(call, caskit_shardcounter_grow_start, counters, name, shards);
}

static caskit_status read_one(call_object *call, __typeof__(caskit_shardcounter_get_start) *start) {
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    caskit_bytes name = take_bytes(call, "name");
    return START(call, start, counters, name, result(call, &as_total));
}

static caskit_status counter_get(call_object *call) {
    return read_one(call, caskit_shardcounter_get_start);
}

static caskit_status counter_merge(call_object *call) {
    return read_one(call, caskit_shardcounter_merge_start);
}

static caskit_status read_many(call_object *call,
                               __typeof__(caskit_shardcounter_get_many_start) *start) {
    size_t count;
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    const caskit_bytes *names = take_array(call, &as_bytes, "each name", &count);
    return START(call, start, counters, names, count, result_array(call, &as_total, count));
}

static caskit_status counter_get_many(call_object *call) {
    return read_many(call, caskit_shardcounter_get_many_start);
}

static caskit_status counter_merge_many(call_object *call) {
    return read_many(call, caskit_shardcounter_merge_many_start);
}

static caskit_status counter_get_merged(call_object *call) {
    return read_many(call, caskit_shardcounter_get_merged_start);
}

static caskit_status counter_find_misses(call_object *call) {
    return read_many(call, caskit_shardcounter_find_misses_start);
}

static caskit_status on_merged(void *context, caskit_bytes name,
                               const caskit_shardcounter_total *total) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *fields = struct_to_python(NULL, &(field){.type = &as_total}, total);
    Py_XDECREF(
        call_back(context, Py_BuildValue("(y#N)", name.data, (Py_ssize_t)name.size, fields)));
    caskit_status status = callback_status(context);
    PyGILState_Release(gil);
    return status;
}

static caskit_status counter_merge_touched(call_object *call) {
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    void *function = take_callback(call);
    return START(call, caskit_shardcounter_merge_touched_start, counters, on_merged, function);
}

static caskit_status counter_restore(call_object *call) {
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    caskit_bytes name = take_bytes(call, "name");
    int64_t seed = take_int64(call, "seed");
    uint64_t epoch = take_uint64(call, "epoch");
    uint64_t incarnation = take_uint64(call, "incarnation");
    return START(call, caskit_shardcounter_restore_start, counters, name, seed, epoch, incarnation,
                 result(call, &as_total));
}

const operation shardcounter_operations[] = {
    OPERATION(counter_add),           OPERATION(counter_add_buffered),
    OPERATION(counter_get),           OPERATION(counter_flush),
    OPERATION(counter_grow),          OPERATION(counter_merge),
    OPERATION(counter_get_many),      OPERATION(counter_merge_many),
    OPERATION(counter_get_merged),    OPERATION(counter_find_misses),
    OPERATION(counter_merge_touched), OPERATION(counter_restore),
    OPERATION(counter_open),          {0},
};
