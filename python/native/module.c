#include "native.h"

static const operation *const operations[] = {
    ratelimit_operations, idgen_operations,        shardcounter_operations,
    bloom_operations,     core_operations,         lock_operations,
    cart_operations,      counter_sync_operations, cluster_operations,
};

static PyObject *perform(loop_object *loop, const char *name, PyObject *arguments) {
    for (size_t i = 0; i < Py_ARRAY_LENGTH(operations); i++) {
        for (const operation *each = operations[i]; each->name; each++) {
            if (strcmp(each->name, name) == 0) {
                return call_perform(loop, each, arguments);
            }
        }
    }
    return PyErr_Format(PyExc_SystemError, "there is no operation %s", name);
}

static PyObject *run(PyObject *module, PyObject *given) {
    (void)module;
    const char *name;
    PyObject *arguments;
    if (!PyArg_ParseTuple(given, "sO!", &name, &PyTuple_Type, &arguments)) {
        return NULL;
    }
    return perform(NULL, name, arguments);
}

static PyObject *start(PyObject *module, PyObject *given) {
    (void)module;
    loop_object *loop;
    const char *name;
    PyObject *arguments;
    if (!PyArg_ParseTuple(given, "O!sO!", &loop_type, &loop, &name, &PyTuple_Type, &arguments)) {
        return NULL;
    }
    return loop->busy ? PyErr_Format(PyExc_RuntimeError, "the loop is in use")
                      : perform(loop, name, arguments);
}

static PyMethodDef functions[] = {
    {"before_sigterm", before_sigterm, METH_O, NULL},
    {"run", run, METH_VARARGS, NULL},
    {"start", start, METH_VARARGS, NULL},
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
    PyObject *module = PyModule_Create(&definition);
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
