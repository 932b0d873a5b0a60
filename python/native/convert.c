/* Python values as C values, and back. */
#include "native.h"

#include <datetime.h>

static bool wrong_type(const field *what, const char *wanted, PyObject *object) {
    PyErr_Format(PyExc_TypeError, "%s must be %s, not %s", what->name, wanted,
                 Py_TYPE(object)->tp_name);
    return false;
}

static bool integer_from_python(call_object *call, const field *what, PyObject *object,
                                void *place) {
    (void)call;
    if (!PyIndex_Check(object)) {
        return wrong_type(what, "an integer", object);
    }
    PyObject *integer = PyNumber_Index(object);
    if (!integer) {
        return false;
    }
    bool is_signed = what->type == &as_int64,
         is_narrow = what->type == &as_uint32 || what->size == sizeof(uint32_t);
    uint64_t value =
        is_signed ? (uint64_t)PyLong_AsLongLong(integer) : PyLong_AsUnsignedLongLong(integer);
    Py_DECREF(integer);
    if (PyErr_Occurred() || (is_narrow && value > UINT32_MAX)) {
        PyErr_Format(PyExc_ValueError, "%s is %s", what->name,
                     is_signed ? "too far from 0" : "negative or too large");
        return false;
    }
    if (is_narrow) {
        *(uint32_t *)place = (uint32_t)value;
    } else {
        *(uint64_t *)place = value;
    }
    return true;
}

static PyObject *integer_to_python(call_object *call, const field *what, const void *place) {
    (void)call;
    return what->type == &as_uint8    ? PyLong_FromLong(*(const uint8_t *)place)
           : what->type == &as_uint32 ? PyLong_FromUnsignedLong(*(const uint32_t *)place)
           : what->type == &as_int64  ? PyLong_FromLongLong(*(const int64_t *)place)
                                      : PyLong_FromUnsignedLongLong(*(const uint64_t *)place);
}

/* A flag has 32 or 64 bits. */
static PyObject *flag_to_python(call_object *call, const field *what, const void *place) {
    (void)call;
    return PyBool_FromLong(what->size == sizeof(uint32_t) ? *(const uint32_t *)place != 0
                                                          : *(const uint64_t *)place != 0);
}

static PyObject *epoch;

bool import_datetime(void) {
    PyDateTime_IMPORT;
    epoch = PyDateTimeAPI ? PyDateTimeAPI->DateTime_FromDateAndTime(1970, 1, 1, 0, 0, 0, 0,
                                                                    PyDateTime_TimeZone_UTC,
                                                                    PyDateTimeAPI->DateTimeType)
                          : NULL;
    return epoch != NULL;
}

static PyObject *duration_to_python(call_object *call, const field *what, const void *place) {
    (void)call;
    const int64_t day_ms = 86400000, ms = *(const int64_t *)place;
    if (ms == 0 && what->type != &as_duration) {
        Py_RETURN_NONE;
    }
    if (ms / day_ms != (int)(ms / day_ms)) {
        return PyErr_Format(PyExc_OverflowError, "%s is too far from 0", what->name);
    }
    return PyDelta_FromDSU((int)(ms / day_ms), (int)(ms % day_ms / 1000), (int)(ms % 1000 * 1000));
}

static PyObject *time_to_python(call_object *call, const field *what, const void *place) {
    PyObject *since_epoch = duration_to_python(call, what, place);
    if (since_epoch && since_epoch != Py_None) {
        Py_SETREF(since_epoch, PyNumber_Add(epoch, since_epoch));
    }
    return since_epoch;
}

static bool double_from_python(call_object *call, const field *what, PyObject *object,
                               void *place) {
    (void)call;
    if (!PyNumber_Check(object)) {
        return wrong_type(what, "a number", object);
    }
    *(double *)place = PyFloat_AsDouble(object);
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_OverflowError)) {
        PyErr_Format(PyExc_ValueError, "%s is too far from 0", what->name);
    }
    return !PyErr_Occurred();
}

static PyObject *double_to_python(call_object *call, const field *what, const void *place) {
    (void)call, (void)what;
    return PyFloat_FromDouble(*(const double *)place);
}

/* A mutable buffer is copied, since another thread could change it while the library reads. */
static bool bytes_from_python(call_object *call, const field *what, PyObject *object, void *place) {
    if (PyUnicode_Check(object) && PyUnicode_IS_COMPACT_ASCII(object)) {
        *(caskit_bytes *)place =
            (caskit_bytes){PyUnicode_DATA(object), (size_t)PyUnicode_GET_LENGTH(object)};
        return true;
    }
    PyObject *bytes = NULL;
    if (PyUnicode_Check(object)) {
        bytes = PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape");
    } else if (PyBytes_Check(object) || PyByteArray_Check(object) || PyMemoryView_Check(object)) {
        bytes = PyBytes_FromObject(object);
    } else {
        return wrong_type(what, "str or bytes", object);
    }
    if (!keep(call, bytes)) {
        return false;
    }
    *(caskit_bytes *)place =
        (caskit_bytes){PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes)};
    return true;
}

static PyObject *bytes_to_python(call_object *call, const field *what, const void *place) {
    (void)call, (void)what;
    const caskit_bytes *bytes = place;
    return PyBytes_FromStringAndSize(bytes->data, (Py_ssize_t)bytes->size);
}

/* Bytes that are not UTF-8 survive the way back through any call. */
static PyObject *name_to_python(call_object *call, const field *what, const void *place) {
    (void)call, (void)what;
    const caskit_bytes *bytes = place;
    return PyUnicode_DecodeUTF8(bytes->data, (Py_ssize_t)bytes->size, "surrogateescape");
}

static bool text_from_python(call_object *call, const field *what, PyObject *object, void *place) {
    caskit_bytes text;
    if (!bytes_from_python(call, what, object, &text)) {
        return false;
    }
    if (strlen(text.data) != text.size) {
        PyErr_Format(PyExc_ValueError, "%s must not contain a NUL character", what->name);
        return false;
    }
    *(const char **)place = text.data;
    return true;
}

static PyObject *text_to_python(call_object *call, const field *what, const void *place) {
    (void)call;
    const char *text = what->type == &as_char_array ? place : *(const char *const *)place;
    text = text ? text : "";
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

static bool path_from_python(call_object *call, const field *what, PyObject *object, void *place) {
    PyObject *path = NULL;
    return PyUnicode_FSConverter(object, &path) && keep(call, path) &&
           text_from_python(call, what, path, place);
}

static bool uint64_array_from_python(call_object *call, const field *what, PyObject *object,
                                     void *place) {
    if (!PyTuple_Check(object) ||
        (size_t)PyTuple_GET_SIZE(object) > what->size / sizeof(uint64_t)) {
        return wrong_type(what, "a short tuple", object);
    }
    field element = {.name = what->name, .type = &as_uint64};
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(object); i++) {
        if (!integer_from_python(call, &element, PyTuple_GET_ITEM(object, i),
                                 (uint64_t *)place + i)) {
            return false;
        }
    }
    return true;
}

PyObject *fill_from_array(PyObject *sequence, call_object *call, const field *what,
                          const void *array) {
    for (Py_ssize_t i = 0; sequence && i < PySequence_Fast_GET_SIZE(sequence); i++) {
        PyObject *item =
            what->type->to_python(call, what, (const char *)array + (size_t)i * what->type->size);
        PySequence_Fast_ITEMS(sequence)[i] = item;
        if (!item) {
            Py_CLEAR(sequence);
        }
    }
    return sequence;
}

static PyObject *uint64_array_to_python(call_object *call, const field *what, const void *place) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)(what->size / sizeof(uint64_t)));
    return fill_from_array(tuple, call, &(field){.type = &as_uint64}, place);
}

static PyObject *object_to_python(call_object *call, const field *what, const void *place) {
    (void)call, (void)what;
    return Py_NewRef(*(PyObject *const *)place);
}

static PyObject *key_of(field *member) {
    if (!member->key) {
        member->key = PyUnicode_InternFromString(member->name);
    }
    return member->key;
}

/* The dict keeps its values alive, so the caller must not change it while the call lasts. */
bool struct_from_python(call_object *call, const field *what, PyObject *object, void *place) {
    if (!PyDict_Check(object)) {
        return wrong_type(what, "a dict", object);
    }
    *(size_t *)place = what->type->size;
    Py_ssize_t found = 0;
    for (field *member = what->type->fields; member->name; member++) {
        if (!key_of(member)) {
            return false;
        }
        PyObject *value = PyDict_GetItem(object, member->key);
        found += value != NULL;
        if (value && value != Py_None &&
            !member->type->from_python(call, member, value, (char *)place + member->offset)) {
            return false;
        }
    }
    if (found != PyDict_GET_SIZE(object)) {
        PyErr_Format(PyExc_SystemError, "%s has a field that C lacks", what->name);
        return false;
    }
    return true;
}

PyObject *struct_to_python(call_object *call, const field *what, const void *place) {
    PyTypeObject *type = call->record_type;
    PyObject *made = type ? type->tp_alloc(type, 0) : PyDict_New();
    /* The generic way gets past the __setattr__ of a frozen class. */
    objobjargproc set = type ? PyObject_GenericSetAttr : PyDict_SetItem;
    for (field *member = what->type->fields; made && member->name; member++) {
        PyObject *value =
            member->type->to_python(call, member, (const char *)place + member->offset);
        if (!value || !key_of(member) || set(made, member->key, value) != 0) {
            Py_CLEAR(made);
        }
        Py_XDECREF(value);
    }
    return made;
}

#define PLAIN(size, from_python, to_python)                                                        \
    { size, from_python, to_python, NULL, NULL }

const converter as_uint8 = PLAIN(sizeof(uint8_t), NULL, integer_to_python);
const converter as_uint32 = PLAIN(sizeof(uint32_t), integer_from_python, integer_to_python);
const converter as_uint64 = PLAIN(sizeof(uint64_t), integer_from_python, integer_to_python);
const converter as_int64 = PLAIN(sizeof(int64_t), integer_from_python, integer_to_python);
const converter as_double = PLAIN(sizeof(double), double_from_python, double_to_python);
const converter as_bytes = PLAIN(sizeof(caskit_bytes), bytes_from_python, bytes_to_python);
const converter as_name = PLAIN(sizeof(caskit_bytes), NULL, name_to_python);
const converter as_text = PLAIN(sizeof(char *), text_from_python, text_to_python);
const converter as_path = PLAIN(sizeof(char *), path_from_python, NULL);
const converter as_object = PLAIN(sizeof(PyObject *), NULL, object_to_python);
const converter as_duration = PLAIN(sizeof(int64_t), NULL, duration_to_python);
const converter as_optional_duration = PLAIN(sizeof(int64_t), NULL, duration_to_python);
const converter as_optional_time = PLAIN(sizeof(int64_t), NULL, time_to_python);
/* These three are only ever fields, which know their size. */
const converter as_flag = PLAIN(0, integer_from_python, flag_to_python);
const converter as_char_array = PLAIN(0, NULL, text_to_python);
const converter as_uint64_array = PLAIN(0, uint64_array_from_python, uint64_array_to_python);
