/* Gives a blocking call its released `_start` form. A new call needs none: see caskit_call_start.
 */
#ifndef CASKIT_PRIVATE_START_H
#define CASKIT_PRIVATE_START_H

#include <caskit/loop.h>

/* Makes the blocking call. `arguments` is a copy of what the start was given. */
typedef caskit_status (*ck_run_fn)(const void *arguments, caskit_error *error);

typedef struct ck_start {
    /* That of the call's handle. NULL if the handle is, which the call itself then reports. */
    const caskit_client *client;
    ck_run_fn run;
    const void *arguments;
    size_t size;
} ck_start;

CASKIT_API caskit_status caskit__start(caskit_call **call, caskit_loop *loop, ck_start start,
                                       caskit_error *error);

/* Applies `m` to each of up to 7 types, with a name for it. */
#define CK_EACH_1(m, a) m(a, first)
#define CK_EACH_2(m, a, b) CK_EACH_1(m, a) m(b, second)
#define CK_EACH_3(m, a, b, c) CK_EACH_2(m, a, b) m(c, third)
#define CK_EACH_4(m, a, b, c, d) CK_EACH_3(m, a, b, c) m(d, fourth)
#define CK_EACH_5(m, a, b, c, d, e) CK_EACH_4(m, a, b, c, d) m(e, fifth)
#define CK_EACH_6(m, a, b, c, d, e, f) CK_EACH_5(m, a, b, c, d, e) m(f, sixth)
#define CK_EACH_7(m, a, b, c, d, e, f, g) CK_EACH_6(m, a, b, c, d, e, f) m(g, seventh)
#define CK_EIGHTH(a, b, c, d, e, f, g, eighth, ...) eighth
#define CK_EACH(m, ...)                                                                            \
    CK_EIGHTH(__VA_ARGS__, CK_EACH_7, CK_EACH_6, CK_EACH_5, CK_EACH_4, CK_EACH_3, CK_EACH_2,       \
              CK_EACH_1, )                                                                         \
    (m, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define CK_AS_FIELD(type, name) type name;
#define CK_AS_PARAMETER(type, name) type name,
#define CK_AS_VALUE(type, name) name,
#define CK_AS_ARGUMENT(type, name) given->name,
// NOLINTEND(bugprone-macro-parentheses)

#define CK_CLIENT_OF(handle) ((handle) ? (handle)->client : NULL)

/* Defines `function`_start. The types are those of the function's parameters, less the error.
 * `client` is an expression in them, and they are called `first`, `second` and so on. */
#define CK_START(function, client, ...) CK_START_AS(function##_start, function, client, __VA_ARGS__)
#define CK_START_AS(name, function, client, ...)                                                   \
    typedef struct function##_arguments {                                                          \
        CK_EACH(CK_AS_FIELD, __VA_ARGS__)                                                          \
    } function##_arguments;                                                                        \
    static caskit_status run_##function(const void *arguments, caskit_error *error) {              \
        const function##_arguments *given = arguments;                                             \
        return function(CK_EACH(CK_AS_ARGUMENT, __VA_ARGS__) error);                               \
    }                                                                                              \
    caskit_status name(caskit_call **call, caskit_loop *loop,                                      \
                       CK_EACH(CK_AS_PARAMETER, __VA_ARGS__) caskit_error *error) {                \
        function##_arguments given = {CK_EACH(CK_AS_VALUE, __VA_ARGS__)};                          \
        return caskit__start(call, loop, (ck_start){client, run_##function, &given, sizeof given}, \
                             error);                                                               \
    }                                                                                              \
    _Static_assert(1, "a semicolon follows")

#endif
