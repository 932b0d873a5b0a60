/*
 * Stops compiling or linking if a change would break a program written against a release.
 * scripts/record_api.py appends to released.def; no line of it is ever changed or removed.
 */
#include <caskit/bloom_async.h>
#include <caskit/cart_async.h>
#include <caskit/idgen_async.h>
#include <caskit/lock_async.h>
#include <caskit/once.h>
#include <caskit/ratelimit_async.h>
#include <caskit/ratelimit_headers.h>
#include <caskit/ratelimit_list.h>
#include <caskit/ratelimit_offline.h>
#include <caskit/ratelimit_windows.h>
#include <caskit/shardcounter_async.h>
#include <caskit/shardcounter_sql.h>
#include <caskit/update_async.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
#define HAS_TYPE(thing, ...) __builtin_types_compatible_p(__typeof__(thing), __VA_ARGS__)
/* The recorded offsets and sizes are those of 64-bit machines. */
#define HAS_LAYOUT(condition) (sizeof(void *) != 8 || (condition))

#define FUNCTION(name, ...)                                                                        \
    _Static_assert(HAS_TYPE(name, __VA_ARGS__), #name);                                            \
    __typeof__(name) *const link_##name = name;
#define TYPE(name, ...) _Static_assert(HAS_TYPE(name, __VA_ARGS__), #name);
#define CONSTANT(name, value) _Static_assert((name) == (value), #name);
/* A static assertion takes no real numbers, and a division by zero is no constant. */
#define REAL(name, value) const int same_##name = 1 / ((name) == (value));
#define BUILDER(name, type) _Static_assert(HAS_TYPE(name(), type), #name);
#define FIXED_SIZE(type, size) _Static_assert(HAS_LAYOUT(sizeof(type) == (size)), #type);
#define FIELD(type, name, offset, ...)                                                             \
    _Static_assert(HAS_TYPE(((type *)0)->name, __VA_ARGS__) &&                                     \
                       HAS_LAYOUT(offsetof(type, name) == (offset)),                               \
                   #type "." #name);
// NOLINTEND(bugprone-macro-parentheses)

#include "released.def"
