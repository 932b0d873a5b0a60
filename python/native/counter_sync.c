/* Counters with a database behind them. Python runs each SQL statement, or hands out the rows. */
#include "shardcounter.h"

#include <caskit/shardcounter_sql.h>

static const converter as_sync_options = STRUCT_OF(
    caskit_shardcounter_sync_options, F(leave_missing), F(accept_missed), F(sweep), F(take_over));
static const converter as_table_options =
    STRUCT_OF(caskit_shardcounter_table_options, AS(text, name), F(dialect), AS(text, key_column),
              AS(text, total_column), AS(text, recount_from));
static const converter as_synced =
    STRUCT_OF(caskit_shardcounter_synced, F(changed), F(swept), F(written), F(lost), DURATION(lag),
              FLAG(more), F(left_out), F(missed.message), F(locked), F(postponed));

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

/* The Python function answers ((status, SQLSTATE, error number), message, rows). The status counts
 * only if the database has given neither of the others. */
static caskit_status on_execute(void *context, const char *sql, const char *const *parameters,
                                size_t count, caskit_shardcounter_result *result,
                                caskit_error *error) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *texts = fill_from_array(PyTuple_New((Py_ssize_t)count), NULL,
                                      &(field){.type = &as_text}, parameters);
    PyObject *answer = call_back(context, Py_BuildValue("(sN)", sql, texts));
    int status = CASKIT_OK;
    const char *state;
    unsigned number;
    const char *message;
    PyObject *rows;
    if (answer && PyArg_ParseTuple(answer, "(izI)yO!", &status, &state, &number, &message,
                                   &PyList_Type, &rows)) {
        status = state || number ? (int)caskit_shardcounter_sql_status(state, number) : status;
        snprintf(error->message, sizeof error->message, "%s", message);
        take_cells(rows, result);
    }
    Py_XDECREF(answer);
    caskit_status raised = end_callback(context, gil);
    return raised == CASKIT_OK ? (caskit_status)status : raised;
}

static void close_table(PyObject *capsule) {
    caskit_shardcounter_table_close(PyCapsule_GetPointer(capsule, NULL));
}

/* Takes options and a function. The table lasts for one call, so that an exception
 * finds its call.
 */
static caskit_shardcounter_table *take_table(call_object *call) {
    caskit_shardcounter_table_options *options = take_struct(call, &as_table_options, "table");
    void *function = take_callback(call);
    if (PyErr_Occurred()) {
        return NULL;
    }
    options->execute = on_execute;
    options->context = function;
    options->placeholders = CASKIT_SHARDCOUNTER_PERCENT_S;
    caskit_shardcounter_table *table;
    caskit_error error;
    if (caskit_shardcounter_table_open(&table, options, &error) != CASKIT_OK) {
        PyErr_SetString(error.status == CASKIT_NO_MEMORY ? PyExc_MemoryError : PyExc_ValueError,
                        error.message);
        return NULL;
    }
    PyObject *capsule = PyCapsule_New(table, NULL, close_table);
    if (!capsule) {
        caskit_shardcounter_table_close(table);
    }
    return keep(call, capsule) ? table : NULL;
}

/* clang-format off */
#define TABLE (caskit_shardcounter_table *table;, given->table = take_table(call);, given->table)
#define DATABASE                                                                                   \
    (caskit_shardcounter_table *table;, given->table = take_table(call);,                          \
     caskit_shardcounter_table_database(given->table))
/* clang-format on */

/* Taking the table has checked its name. */
static caskit_status table_check(const caskit_shardcounter_table *table, caskit_error *error) {
    (void)table, (void)error;
    return CASKIT_OK;
}

static void on_refused(void *context, caskit_bytes name, const caskit_error *cause) {
    const call_object *call = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    append_to_last_argument(
        call, Py_BuildValue("(y#y)", name.data, (Py_ssize_t)name.size, cause->message));
    (void)end_callback(call->callback, gil);
}

static caskit_status table_sync(call_object *call, caskit_shardcounter *counters,
                                const caskit_shardcounter_database *database,
                                caskit_shardcounter_sync_options *options,
                                caskit_shardcounter_synced *synced, caskit_error *error) {
    options->on_refused = on_refused;
    options->context = call;
    return caskit_shardcounter_sync(counters, database, options, synced, error);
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
    return end_callback(context, gil);
}

static caskit_status load_misses(caskit_shardcounter *counters, const caskit_bytes *names,
                                 size_t count, const caskit_shardcounter_total *found,
                                 size_t found_count, void *function,
                                 caskit_shardcounter_total *totals, caskit_error *error) {
    if (found_count != count) {
        return CASKIT_INVALID_ARGUMENT;
    }
    memcpy(totals, found, count * sizeof *totals);
    caskit_shardcounter_database database =
        CASKIT_SHARDCOUNTER_DATABASE(.context = function, .load = on_load);
    return caskit_shardcounter_load_misses(counters, &database, names, count, totals, error);
}

OWN_OPERATION(table_check, TABLE);
OPERATION(shardcounter_table_set_up, TABLE);
OWN_OPERATION(table_sync, THIS_CALL, HANDLE(counters), DATABASE, STRUCT(sync_options),
              RESULT(synced));
OPERATION(shardcounter_get_or_load, HANDLE(counters), DATABASE, EACH(bytes, name),
          RESULT_FOR_EACH(answer, name));
OWN_OPERATION(load_misses, HANDLE(counters), EACH(bytes, name), EACH(total, total),
              FUNCTION(function), RESULT_FOR_EACH(answer, name));
OPERATION_OF(table_delete, caskit_shardcounter_delete, HANDLE(counters), DATABASE,
             EACH(bytes, name));
