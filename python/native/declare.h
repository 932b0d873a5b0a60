/*
 * How the extension declares the C API: its handles, its structs and its functions.
 *
 * An operation names a blocking function, less its `caskit_`, and says what each parameter is:
 *
 *     OPERATION(lock_forget, HANDLE(locks), BYTES(name), RESULT(uint32));
 *
 * Python gives the arguments in that order, and chooses whether the function runs at once or on a
 * loop. A type such as `locks` or `uint32` stands for the converter `as_locks` or `as_uint32`.
 */
#ifndef NATIVE_DECLARE_H
#define NATIVE_DECLARE_H

#include "native.h"

// NOLINTBEGIN(bugprone-macro-parentheses): types and declarations cannot stand in parentheses
/* clang-format off */

/* Expands to m(x, item) for each of up to 13 items. */
#define FOR_1(m, x, item) m(x, item)
#define FOR_2(m, x, item, ...) m(x, item) FOR_1(m, x, __VA_ARGS__)
#define FOR_3(m, x, item, ...) m(x, item) FOR_2(m, x, __VA_ARGS__)
#define FOR_4(m, x, item, ...) m(x, item) FOR_3(m, x, __VA_ARGS__)
#define FOR_5(m, x, item, ...) m(x, item) FOR_4(m, x, __VA_ARGS__)
#define FOR_6(m, x, item, ...) m(x, item) FOR_5(m, x, __VA_ARGS__)
#define FOR_7(m, x, item, ...) m(x, item) FOR_6(m, x, __VA_ARGS__)
#define FOR_8(m, x, item, ...) m(x, item) FOR_7(m, x, __VA_ARGS__)
#define FOR_9(m, x, item, ...) m(x, item) FOR_8(m, x, __VA_ARGS__)
#define FOR_10(m, x, item, ...) m(x, item) FOR_9(m, x, __VA_ARGS__)
#define FOR_11(m, x, item, ...) m(x, item) FOR_10(m, x, __VA_ARGS__)
#define FOR_12(m, x, item, ...) m(x, item) FOR_11(m, x, __VA_ARGS__)
#define FOR_13(m, x, item, ...) m(x, item) FOR_12(m, x, __VA_ARGS__)
#define FOURTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, fourteenth, ...) fourteenth
#define FOR_EACH(m, x, ...)                                                                        \
    FOURTEENTH(__VA_ARGS__, FOR_13, FOR_12, FOR_11, FOR_10, FOR_9, FOR_8, FOR_7, FOR_6, FOR_5,     \
               FOR_4, FOR_3, FOR_2, FOR_1, )(m, x, __VA_ARGS__)

/* Handles. HANDLE_TYPE defines the converter as_`type`. */

#define HANDLE_OF(free) {sizeof(void *), handle_from_python, handle_to_python, NULL, free}
#define HANDLE_TYPE(type, free)                                                                    \
    static void free_##type(void *handle) {                                                        \
        free(handle);                                                                              \
    }                                                                                              \
    static const converter as_##type = HANDLE_OF(free_##type)

/* Structs. Each field is (a macro, its arguments), to which STRUCT_OF adds the struct's type. */

#define F(name) (FIELD_BY_TYPE, name)
#define AS(type, name) (FIELD_AS, #name, name, &as_##type)
#define FLAG(name) AS(flag, name)
/* These three read the member `name`_ms. For the last two, 0 is None. */
#define DURATION(name) (FIELD_AS, #name, name##_ms, &as_duration)
#define OPTIONAL_DURATION(name) (FIELD_AS, #name, name##_ms, &as_optional_duration)
#define OPTIONAL_TIME(name) (FIELD_AS, #name, name##_ms, &as_optional_time)

#define MEMBER(type, name) (((type *)NULL)->name)
#define FIELD_AS(type, key, name, converter)                                                       \
    {key, converter, offsetof(type, name), sizeof(__typeof__(MEMBER(type, name))), NULL},
#define FIELD_BY_TYPE(type, name)                                                                  \
    FIELD_AS(type, #name, name,                                                                    \
             _Generic(MEMBER(type, name),                                                          \
                      uint32_t: &as_uint32, uint64_t: &as_uint64, int64_t: &as_int64,              \
                      double: &as_double, caskit_bytes: &as_bytes, const char *: &as_text,         \
                      char *: &as_char_array, uint64_t *: &as_uint64_array))
#define UNPACK(...) __VA_ARGS__
#define APPLY(type, macro, ...) macro(type, __VA_ARGS__)
#define APPLY_UNPACKED(...) APPLY(__VA_ARGS__)
#define FIELD(type, each) APPLY_UNPACKED(type, UNPACK each)
#define STRUCT_OF(type, ...)                                                                       \
    {sizeof(type), struct_from_python, struct_to_python,                                           \
     (field[]){FOR_EACH(FIELD, type, __VA_ARGS__) {0}}, NULL}

/* Parameters. Each is (its members in the struct `given`, the statement that fills them from
 * Python, what the function is passed). Messages call an argument by its name. */

#define VALUE(c_type, type, name)                                                                  \
    (c_type name;, take(call, &as_##type, #name, &given->name);, given->name)
#define UINT32(name) VALUE(uint32_t, uint32, name)
#define UINT64(name) VALUE(uint64_t, uint64, name)
#define INT64(name) VALUE(int64_t, int64, name)
#define BYTES(name) VALUE(caskit_bytes, bytes, name)
#define TEXT(name) VALUE(const char *, text, name)
#define PATH(name) VALUE(const char *, path, name)
#define HANDLE(type) VALUE(void *, type, type)
/* A dict, passed as a pointer to its struct. */
#define STRUCT(type)                                                                               \
    (void *type;, given->type = take_struct(call, &as_##type, #type);, given->type)
/* A tuple, passed as an array and its count. */
#define EACH(type, name)                                                                           \
    (void *name; size_t name##_count;,                                                             \
     given->name = take_array(call, &as_##type, "each " #name, &given->name##_count);,             \
     given->name, given->name##_count)
/* A count, passed as room for so many results, and the count. */
#define RESULTS(type, count)                                                                       \
    (uint64_t count; void *result;,                                                                \
     take(call, &as_uint64, #count, &given->count);                                                \
     given->result = result_array(call, &as_##type, given->count);,                                \
     given->result, given->count)
/* A Python function or None, passed as the context for `call_back`. */
#define FUNCTION(name) (void *name;, given->name = take_callback(call);, given->name)
/* A function and a list, passed as a callback that uses `collect_row`, and its context. Python's
 * function is never called, but holds any exception from there. */
#define ROWS(callback)                                                                             \
    (call_object *call;, take_callback(call); given->call = call;, callback, given->call)
/* A dataclass whose fields are those of the result's struct, passed as THIS_CALL is. The results
 * are made as its instances, without its __init__, which takes several times as long. */
#define RECORDS (call_object *call;, take_record_type(call); given->call = call;, given->call)

/* Python gives no argument for the rest. */
#define RESULT(type) (void *result;, given->result = result(call, &as_##type);, given->result)
#define RESULT_FOR_EACH(type, name)                                                                \
    (void *result;, given->result = result_array(call, &as_##type, given->name##_count);,          \
     given->result)
#define CONSTANT(value) (, , value)
#define THIS_CALL (call_object *call;, given->call = call;, given->call)

/* Operations. */

#define MEMBERS(members, ...) members
#define STATEMENT(members, statement, ...) statement
#define PASSED(members, statement, ...) __VA_ARGS__,
#define PART_OF(part, parameter) part parameter

/* For a function of the extension's own, which like those of the library takes an error last. On a
 * loop it runs on another stack and without the GIL, so there it must not touch Python. */
#define OWN_OPERATION(function, ...) OPERATION_OF(function, function, __VA_ARGS__)
#define OPERATION(name, ...) OPERATION_OF(name, caskit_##name, __VA_ARGS__)
#define OPERATION_OF(name, function, ...)                                                          \
    struct name##_arguments {                                                                      \
        FOR_EACH(PART_OF, MEMBERS, __VA_ARGS__)                                                    \
    };                                                                                             \
    static void take_##name(call_object *call, void *arguments) {                                  \
        struct name##_arguments *given = arguments;                                                \
        FOR_EACH(PART_OF, STATEMENT, __VA_ARGS__)                                                  \
    }                                                                                              \
    static caskit_status run_##name(void *arguments, caskit_error *error) {                        \
        const struct name##_arguments *given = arguments;                                          \
        return function(FOR_EACH(PART_OF, PASSED, __VA_ARGS__) error);                             \
    }                                                                                              \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        static operation self = {#name, sizeof(struct name##_arguments), take_##name, run_##name,  \
                                 NULL};                                                            \
        add_operation(&self);                                                                      \
    }                                                                                              \
    _Static_assert(1, "a semicolon follows")

/* For a function that cannot fail, and returns an unsigned number about a handle. */
#define GETTER(name, type)                                                                         \
    static caskit_status name(const void *handle, uint64_t *number, caskit_error *error) {         \
        (void)error;                                                                               \
        *number = (uint64_t)caskit_##name(handle);                                                 \
        return CASKIT_OK;                                                                          \
    }                                                                                              \
    OWN_OPERATION(name, HANDLE(type), RESULT(uint64))

/* clang-format on */
// NOLINTEND(bugprone-macro-parentheses)

#endif
