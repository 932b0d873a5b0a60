#include "native.h"

#include <caskit/idgen_async.h>

static void free_ids(void *ids) {
    caskit_idgen_close(ids);
}

static const converter as_ids = HANDLE(free_ids);

#define F(name) FIELD(caskit_idgen_options, name)
static const converter as_options =
    STRUCT(caskit_idgen_options, F(bits), F(max_skew_ms), F(max_block), F(start), F(range_size),
           F(max_jump_ms), F(clock_offset_ms), F(spare_ids),
           FIELD_AS(&as_path, caskit_idgen_options, state_file));
#undef F

#define F(name) FIELD(caskit_idgen_info, name)
static const converter as_info =
    STRUCT(caskit_idgen_info, F(bits), F(max_skew_ms), F(next), F(ahead_ms));
#undef F

static caskit_status on_range(void *context, uint64_t count, uint64_t *first, caskit_error *error) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = call_back(context, Py_BuildValue("(K)", count));
    *first = answer ? PyLong_AsUnsignedLongLong(answer) : 0;
    Py_XDECREF(answer);
    caskit_status status = callback_status(context);
    PyGILState_Release(gil);
    if (status != CASKIT_OK) {
        snprintf(error->message, sizeof error->message, "take_range raised an exception");
    }
    return status;
}

static caskit_status idgen_open(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    const char *name = take_pointer(call, &as_text, "name");
    caskit_idgen_options *options = take_struct(call, &as_options, "options");
    void *take_range = take_callback(call);
    if (take_range) {
        options->take_range = on_range;
        options->range_context = take_range;
    }
    return RUN(call, caskit_idgen_open, result(call, &as_ids), client, name, options);
}

static caskit_status idgen_next(call_object *call) {
    caskit_idgen *ids = take_pointer(call, &as_ids, "ids");
    return START(call, caskit_idgen_next_start, ids, result(call, &as_uint64));
}

static caskit_status idgen_next_many(call_object *call) {
    caskit_idgen *ids = take_pointer(call, &as_ids, "ids");
    size_t count = take_uint64(call, "count");
    uint64_t *batch = result_array(call, &as_uint64, count);
    return START(call, caskit_idgen_next_many_start, ids, batch, count);
}

static caskit_status idgen_inspect(call_object *call) {
    caskit_idgen *ids = take_pointer(call, &as_ids, "ids");
    return START(call, caskit_idgen_inspect_start, ids, result(call, &as_info));
}

static caskit_status idgen_time_ms(call_object *call) {
    uint64_t id = take_uint64(call, "the ID");
    uint64_t bits = take_uint64(call, "bits");
    return RUN(call, caskit_idgen_time_ms, id, bits, result(call, &as_int64));
}

const operation idgen_operations[] = {
    OPERATION(idgen_inspect), OPERATION(idgen_next), OPERATION(idgen_next_many),
    OPERATION(idgen_time_ms), OPERATION(idgen_open), {0},
};
