/* Counters with a database behind them. Python runs each SQL statement, or hands out the rows. */
#include "shardcounter.h"

#include <caskit/shardcounter_async.h>
#include <caskit/shardcounter_sql.h>

#define F(name) FIELD(caskit_shardcounter_synced, name)
static const converter as_synced =
    STRUCT(caskit_shardcounter_synced, F(changed), F(swept), F(written), F(lost), F(lag_ms),
           F(more), F(left_out), F(missed.message));
#undef F

static PyObject *texts_to_python(const char *const *texts, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *text = as_text.to_python(NULL, &(field){.type = &as_text}, &texts[i]);
        if (!text || PyTuple_SetItem(tuple, (Py_ssize_t)i, text) != 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

/* Each row is a tuple of bytes or None. */
static void take_cells(PyObject *rows, caskit_shardcounter_result *result) {
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(rows) && !PyErr_Occurred(); i++) {
        PyObject *row = PyList_GET_ITEM(rows, i);
        const char *cells[CASKIT_SHARDCOUNTER_MAX_COLUMNS];
        Py_ssize_t count = 0;
        for (; count < PyTuple_Size(row) && count < CASKIT_SHARDCOUNTER_MAX_COLUMNS; count++) {
            PyObject *cell = PyTuple_GET_ITEM(row, count);
            cells[count] = cell == Py_None ? NULL : PyBytes_AsString(cell);
        }
        caskit_shardcounter_result_add(result, cells, (size_t)count);
    }
}

/* The Python function answers (status, message, rows). */
static caskit_status on_execute(void *context, const char *sql, const char *const *parameters,
                                size_t count, caskit_shardcounter_result *result,
                                caskit_error *error) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer =
        call_back(context, Py_BuildValue("(sN)", sql, texts_to_python(parameters, count)));
    int status = CASKIT_OK;
    const char *message;
    PyObject *rows;
    if (answer && PyArg_ParseTuple(answer, "iyO!", &status, &message, &PyList_Type, &rows)) {
        snprintf(error->message, sizeof error->message, "%s", message);
        take_cells(rows, result);
    }
    Py_XDECREF(answer);
    caskit_status raised = callback_status(context);
    PyGILState_Release(gil);
    return raised == CASKIT_OK ? (caskit_status)status : raised;
}

static void close_table(PyObject *capsule) {
    caskit_shardcounter_table_close(PyCapsule_GetPointer(capsule, NULL));
}

/* Takes a name and a function. The table lasts for one call, so that an exception finds its call.
 */
static caskit_status take_table(call_object *call, caskit_shardcounter_table **table) {
    caskit_shardcounter_table_options options =
        CASKIT_SHARDCOUNTER_TABLE_OPTIONS(.execute = on_execute,
                                          .placeholders = CASKIT_SHARDCOUNTER_PERCENT_S);
    options.name = take_pointer(call, &as_text, "name");
    options.context = take_callback(call);
    caskit_status status = RUN(call, caskit_shardcounter_table_open, table, &options);
    if (status != CASKIT_OK) {
        return status;
    }
    PyObject *capsule = PyCapsule_New(*table, NULL, close_table);
    if (!capsule) {
        caskit_shardcounter_table_close(*table);
    }
    return keep(call, capsule) ? CASKIT_OK : CASKIT_NO_MEMORY;
}

static caskit_status table_check(call_object *call) {
    caskit_shardcounter_table *table;
    return take_table(call, &table);
}

static caskit_status table_set_up(call_object *call) {
    caskit_shardcounter_table *table;
    caskit_status status = take_table(call, &table);
    return status == CASKIT_OK ? RUN(call, caskit_shardcounter_table_set_up, table) : status;
}

/* Appends (name, message) to the call's last argument, a list. */
static void on_refused(void *context, caskit_bytes name, const caskit_error *cause) {
    const call_object *call = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *list = PyTuple_GET_ITEM(call->arguments, PyTuple_GET_SIZE(call->arguments) - 1);
    PyObject *refusal = Py_BuildValue("(y#y)", name.data, (Py_ssize_t)name.size, cause->message);
    if (refusal) {
        PyList_Append(list, refusal);
    }
    Py_XDECREF(refusal);
    (void)callback_status(call->callback);
    PyGILState_Release(gil);
}

#define F(name) FIELD(caskit_shardcounter_sync_options, name)
static const converter as_sync_options = STRUCT(caskit_shardcounter_sync_options, F(leave_missing));
#undef F

static caskit_status counter_sync(call_object *call) {
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    caskit_shardcounter_sync_options *options = take_struct(call, &as_sync_options, "options");
    caskit_shardcounter_table *table;
    caskit_status status = take_table(call, &table);
    if (status != CASKIT_OK) {
        return status;
    }
    options->on_refused = on_refused;
    options->context = call;
    return START(call, caskit_shardcounter_sync_start, counters,
                 caskit_shardcounter_table_database(table), options, result(call, &as_synced));
}

static caskit_status counter_get_or_load(call_object *call) {
    size_t count;
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    const caskit_bytes *names = take_array(call, &as_bytes, "each name", &count);
    caskit_shardcounter_table *table;
    caskit_status status = take_table(call, &table);
    return status == CASKIT_OK ? START(call, caskit_shardcounter_get_or_load_start, counters,
                                       caskit_shardcounter_table_database(table), names, count,
                                       result_array(call, &as_total, count))
                               : status;
}

/* The Python function takes a name, and answers None or (total, checkpoint). */
static caskit_status on_load(void *context, const caskit_bytes *names, size_t count,
                             caskit_shardcounter_rows *rows, caskit_error *error) {
    (void)error;
    PyGILState_STATE gil = PyGILState_Ensure();
    for (size_t i = 0; i < count && !PyErr_Occurred(); i++) {
        PyObject *row =
            call_back(context, Py_BuildValue("(y#)", names[i].data, (Py_ssize_t)names[i].size));
        long long total;
        const char *checkpoint;
        if (row && row != Py_None && PyArg_ParseTuple(row, "Lz", &total, &checkpoint)) {
            caskit_shardcounter_rows_add(rows, names[i], total, checkpoint);
        }
        Py_XDECREF(row);
    }
    caskit_status status = callback_status(context);
    PyGILState_Release(gil);
    return status;
}

static caskit_status counter_load_misses(call_object *call) {
    size_t count, found_count;
    caskit_shardcounter *counters = take_pointer(call, &as_counters, "counters");
    const caskit_bytes *names = take_array(call, &as_bytes, "each name", &count);
    const caskit_shardcounter_total *found =
        take_array(call, &as_total, "each total", &found_count);
    void *function = take_callback(call);
    caskit_shardcounter_database *database = allocate(call, 1, sizeof *database);
    caskit_shardcounter_total *totals = result_array(call, &as_total, count);
    if (!totals || found_count != count) {
        return CASKIT_INVALID_ARGUMENT;
    }
    memcpy(totals, found, count * sizeof *totals);
    *database = CASKIT_SHARDCOUNTER_DATABASE(.context = function, .load = on_load);
    return START(call, caskit_shardcounter_load_misses_start, counters, database, names, count,
                 totals);
}

const operation counter_sync_operations[] = {
    OPERATION(counter_get_or_load), OPERATION(counter_load_misses), OPERATION(counter_sync),
    OPERATION(table_check),         OPERATION(table_set_up),        {0},
};
