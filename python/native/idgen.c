#include "declare.h"

#include <caskit/idgen.h>

HANDLE_TYPE(ids, caskit_idgen_close);

static const converter as_options =
    STRUCT_OF(caskit_idgen_options, F(bits), F(max_skew_ms), F(max_block), F(start), F(range_size),
              F(max_jump_ms), F(clock_offset_ms), F(spare_ids), AS(path, state_file));
static const converter as_info =
    STRUCT_OF(caskit_idgen_info, F(bits), OPTIONAL_DURATION(max_skew), F(next), DURATION(ahead));

static caskit_status on_range(void *context, uint64_t count, uint64_t *first, caskit_error *error) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = call_back(context, Py_BuildValue("(K)", count));
    *first = answer ? PyLong_AsUnsignedLongLong(answer) : 0;
    Py_XDECREF(answer);
    caskit_status status = end_callback(context, gil);
    if (status != CASKIT_OK) {
        snprintf(error->message, sizeof error->message, "take_range raised an exception");
    }
    return status;
}

static caskit_status idgen_open(caskit_idgen **ids, caskit_client *client, const char *name,
                                caskit_idgen_options *options, void *take_range,
                                caskit_error *error) {
    options->take_range = take_range ? on_range : NULL;
    options->range_context = take_range;
    return caskit_idgen_open(ids, client, name, options, error);
}

OWN_OPERATION(idgen_open, RESULT(ids), HANDLE(client), TEXT(name), STRUCT(options),
              FUNCTION(function));
OPERATION(idgen_next, HANDLE(ids), RESULT(uint64));
OPERATION(idgen_next_many, HANDLE(ids), RESULTS(uint64, count));
OPERATION(idgen_inspect, HANDLE(ids), RESULT(info));
OPERATION(idgen_time_ms, UINT64(clock_id), UINT64(bits), RESULT(int64));
