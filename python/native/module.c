#include "native.h"

static operation *newest_operation;
/* Each operation's capsule by its name. It does not change once the module is made. */
static PyObject *operations;

void add_operation(operation *added) {
    added->next = newest_operation;
    newest_operation = added;
}

static bool index_operations(void) {
    operations = PyDict_New();
    for (operation *each = newest_operation; operations && each; each = each->next) {
        PyObject *capsule = PyCapsule_New(each, NULL, NULL);
        if (!capsule || PyDict_SetItemString(operations, each->name, capsule) != 0) {
            Py_CLEAR(operations);
        }
        Py_XDECREF(capsule);
    }
    return operations != NULL;
}

/* Each function below takes an operation's name and a tuple of its arguments first. */
static const operation *find_operation(PyObject *const *given, Py_ssize_t count,
                                       Py_ssize_t wanted) {
    PyObject *capsule =
        count == wanted && PyTuple_Check(given[1]) ? PyDict_GetItem(operations, given[0]) : NULL;
    if (!capsule) {
        PyErr_Format(PyExc_SystemError, "cannot perform %S", count ? given[0] : Py_None);
    }
    return capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
}

static PyObject *run(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    (void)module;
    const operation *chosen = find_operation(given, count, 2);
    return chosen ? call_run(chosen, given[1], false) : NULL;
}

static PyObject *run_without_gil(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    (void)module;
    const operation *chosen = find_operation(given, count, 2);
    return chosen ? call_run(chosen, given[1], true) : NULL;
}

static PyObject *calls_back(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    (void)module;
    const operation *chosen = find_operation(given, count, 2);
    return chosen ? call_calls_back(chosen, given[1]) : NULL;
}

static PyObject *start(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    (void)module;
    const operation *chosen = find_operation(given, count, 3);
    if (!chosen) {
        return NULL;
    }
    if (!Py_IS_TYPE(given[2], &loop_type) || ((loop_object *)given[2])->busy) {
        return PyErr_Format(PyExc_RuntimeError, "the loop is in use, or is no loop");
    }
    return call_start(chosen, given[1], (loop_object *)given[2]);
}

#define FAST(function)                                                                             \
    { #function, (PyCFunction)(void (*)(void))(function), METH_FASTCALL, NULL }

static PyMethodDef functions[] = {
    {"before_sigterm", before_sigterm, METH_O, NULL},
    FAST(calls_back),
    FAST(run),
    FAST(run_without_gil),
    FAST(start),
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "caskit._native",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module =
        import_datetime() && index_operations() ? PyModule_Create(&definition) : NULL;
    if (!module || PyModule_AddType(module, &call_type) || PyModule_AddType(module, &handle_type) ||
        PyModule_AddType(module, &loop_type) ||
        PyModule_AddStringConstant(module, "VERSION", caskit_version()) ||
        PyModule_AddStringConstant(module, "METRICS_CONTENT_TYPE", caskit_metrics_content_type()) ||
        PyModule_AddObject(module, "MAX_DURATION_MS",
                           PyLong_FromUnsignedLongLong(CASKIT_MAX_DURATION_MS))) {
        Py_CLEAR(module);
    }
#ifdef Py_GIL_DISABLED
    if (module) {
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
    }
#endif
    return module;
}
