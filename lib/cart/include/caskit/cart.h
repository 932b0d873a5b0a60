/*
 * Shopping carts: lines of SKU, quantity, unit price and attributes, in the order first added.
 *
 * Promises. Each call is atomic, and no acknowledged change is lost to a concurrent one, also on a
 * cart that does not exist yet. A call with an operation ID applies once, however often it is sent.
 * A missing cart is CASKIT_NOT_FOUND and never an empty one. Sums never overflow. A checkout has
 * one winner, and once any call has seen it lapse, it cannot be completed. A merge applies at most
 * once, and if its caller crashes, the next call on the source completes it or undoes it. Neither
 * an add nor a merge joins units whose attributes differ.
 *
 * Eviction and restart. A lost cart is not found, and its operation IDs go with it. A later add
 * makes a cart with another incarnation. A change in flight at the loss is CASKIT_OUTCOME_UNKNOWN.
 *
 * Threads and fork. A handle serves any number of threads, and both sides of a fork.
 *
 * Round trips. One for a read, and for a change to a cart that this client keeps writing; otherwise
 * two, as for the read that finds a checkout lapsed. Threads that change one cart share them. At
 * most nine for a merge that meets no other writer.
 */
#ifndef CASKIT_CART_H
#define CASKIT_CART_H

#include <caskit/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a cart holds at most, in lines and in bytes of SKUs and attributes. The changes of one call
 * may come to twice as much. */
#define CASKIT_CART_MAX_LINES 10000
#define CASKIT_CART_MAX_BYTES 750000

/* A cart remembers this many of its latest operation IDs, and of the latest merges into it. */
#define CASKIT_CART_MAX_OPERATIONS 64
#define CASKIT_CART_MAX_MERGES 256

/* A lifetime that has no end. */
#define CASKIT_CART_FOREVER UINT64_MAX

/* For a quantity or a price that caskit_cart_update is to leave as it is. */
#define CASKIT_CART_UNCHANGED INT64_MIN

/* A family of carts. */
typedef struct caskit_cart caskit_cart;

/* A copy of a cart's lines. */
typedef struct caskit_cart_lines caskit_cart_lines;

typedef struct caskit_cart_options {
    size_t struct_size;
    uint64_t lifetime_ms; /* How long a new cart lasts after each change. Default 14 days. */
} caskit_cart_options;
#define CASKIT_CART_OPTIONS(...) CASKIT_STRUCT(caskit_cart_options, __VA_ARGS__)

typedef enum caskit_cart_action {
    /* Adds `quantity`, at least 1. If it gives attributes and the line has others, or none, the
     * whole call is refused. */
    CASKIT_CART_ADD = 1,
    CASKIT_CART_SET = 2,    /* Sets `quantity`, and makes the line if need be; 0 removes it. */
    CASKIT_CART_REMOVE = 3, /* Needs only `sku`. */
    CASKIT_CART_CLEAR = 4,  /* Needs nothing. */
    /* Changes only what is given. If the line is missing, the whole call is refused. */
    CASKIT_CART_UPDATE = 5,
    /* Sets `unit_price` if the line is there, and otherwise does nothing. */
    CASKIT_CART_REPRICE = 6,
} caskit_cart_action;

typedef struct caskit_cart_change {
    size_t struct_size;
    uint32_t action;     /* A caskit_cart_action. */
    uint32_t sets_price; /* 1 makes a `unit_price` of 0 count. */
    caskit_bytes sku;
    uint64_t quantity;
    int64_t unit_price;      /* In minor units, and not negative. 0 keeps the line's price. */
    caskit_bytes attributes; /* Up to 64 KiB. NULL data keeps the line's attributes. */
    uint64_t sets_quantity; /* 1 makes an update's `quantity` of 0 count, which removes the line. */
} caskit_cart_change;
#define CASKIT_CART_CHANGE(...) CASKIT_STRUCT(caskit_cart_change, __VA_ARGS__)

/* What a merge does with a line that both carts have. */
typedef enum caskit_cart_on_conflict {
    /* Adds the quantities. The source's price wins unless it is 0. If the attributes differ, the
     * whole merge is refused. */
    CASKIT_CART_SUM = 0,
    CASKIT_CART_MAX = 1,     /* The same, with the larger of the two quantities. */
    CASKIT_CART_KEEP = 2,    /* Leaves the target's line, and drops the source's. */
    CASKIT_CART_REPLACE = 3, /* Takes the source's line, whole. */
} caskit_cart_on_conflict;

/* How to make one call. */
typedef struct caskit_cart_request {
    size_t struct_size;
    caskit_bytes operation_id; /* NULL data for none; not empty. A refusal does not use it up. */
    /* Apply only to this incarnation, and only at this version of it. 0 accepts any. */
    uint64_t expected_incarnation;
    uint64_t expected_version;
    uint64_t lifetime_ms; /* The cart's lifetime from this change on. 0 keeps it. */
    uint64_t with_lines;  /* 1 asks for `lines` in the result. */
    /* Only for changes to lines: 1 makes them on a new cart, or else not at all. */
    uint32_t if_absent;
    uint32_t on_conflict; /* Only for a merge: a caskit_cart_on_conflict. */
    uint64_t lapse_ms;    /* Only for a checkout: the cart reopens after this time. 0 for never. */
    /* Only for a merge: 1 refuses it if there is no target, which it would otherwise create. */
    uint64_t into_existing;
} caskit_cart_request;
#define CASKIT_CART_REQUEST(...) CASKIT_STRUCT(caskit_cart_request, __VA_ARGS__)

/* Each comes with CASKIT_OK. All but the first two are refusals, which change nothing. */
typedef enum caskit_cart_outcome {
    CASKIT_CART_APPLIED = 1,
    CASKIT_CART_REPEATED = 2,           /* An earlier call made this very change. */
    CASKIT_CART_VERSION_DIFFERS = 3,    /* Or the incarnation does. */
    CASKIT_CART_CHECKED_OUT = 4,        /* For a checkout: by somebody else. */
    CASKIT_CART_TARGET_CHECKED_OUT = 5, /* Of a merge. */
    CASKIT_CART_REOPENED = 6,           /* This checkout won, but has lapsed or been undone. */
    CASKIT_CART_ID_REUSED = 7,          /* The operation ID was used for a different change. */
    CASKIT_CART_NO_SUCH_LINE = 8,       /* For an update. */
    CASKIT_CART_EXISTS = 9,             /* For a request with `if_absent`. */
    CASKIT_CART_COMPLETED = 10,         /* This checkout won, and has been completed. */
    CASKIT_CART_NO_SUCH_CHECKOUT = 11,  /* It never won, or the cart has forgotten its ID. */
    CASKIT_CART_NO_TARGET = 12,         /* For a merge with `into_existing`. */
    CASKIT_CART_ATTRIBUTES_DIFFER = 13, /* An add or a merge met its SKU with other attributes. */
} caskit_cart_outcome;

/* The answer, and the cart as the call left it. It is all zeros after a failure. */
typedef struct caskit_cart_result {
    size_t struct_size;
    uint32_t done;            /* 1 if the outcome is "applied" or "repeated". */
    uint32_t outcome;         /* A caskit_cart_outcome; 0 for a read. */
    caskit_cart_lines *lines; /* Yours to free. NULL unless asked for. */
    uint64_t incarnation;     /* 0 if the cart has been deleted, or merged into another. */
    uint64_t version;         /* Rises by 1 with each applied call, and with a lapse. */
    uint64_t checked_out;
    uint64_t line_count;
    uint64_t total_quantity;
    int64_t total_price;
    int64_t expires_at_ms; /* Since 1970; 0 for never. */
    int64_t lapses_at_ms;  /* The same, for the checkout that is in force. */
} caskit_cart_result;
#define CASKIT_CART_RESULT() CASKIT_STRUCT(caskit_cart_result, )

/* Its bytes are lent by the lines. */
typedef struct caskit_cart_line {
    size_t struct_size;
    caskit_bytes sku;
    uint64_t quantity;
    int64_t unit_price;
    caskit_bytes attributes;
} caskit_cart_line;
#define CASKIT_CART_LINE() CASKIT_STRUCT(caskit_cart_line, )

/* Makes no round trip. Families of different names share nothing. */
CASKIT_API caskit_status caskit_cart_open(caskit_cart **carts, caskit_client *client,
                                          const char *family, const caskit_cart_options *options,
                                          caskit_error *error);
CASKIT_API void caskit_cart_close(caskit_cart *carts);

/* Always gives `lines`. */
CASKIT_API caskit_status caskit_cart_read(caskit_cart *carts, caskit_bytes cart,
                                          caskit_cart_result *result, caskit_error *error);

/* `index` is below the result's `line_count`. */
CASKIT_API caskit_status caskit_cart_lines_get(const caskit_cart_lines *lines, size_t index,
                                               caskit_cart_line *line, caskit_error *error);
CASKIT_API void caskit_cart_lines_free(caskit_cart_lines *lines);

/*
 * Makes the changes in order, all or none. It creates a missing cart if one of them puts a line in
 * it and no incarnation is expected, or if the request has `if_absent`. A cart or a sum past its
 * limit is CASKIT_OVER_LIMIT. Here and below, `request` may be NULL, and `result` may not.
 */
CASKIT_API caskit_status caskit_cart_apply(caskit_cart *carts, caskit_bytes cart,
                                           const caskit_cart_change *changes, size_t count,
                                           const caskit_cart_request *request,
                                           caskit_cart_result *result, caskit_error *error);

/* Each is caskit_cart_apply with one change. */
CASKIT_API caskit_status caskit_cart_add(caskit_cart *carts, caskit_bytes cart, caskit_bytes sku,
                                         uint64_t quantity, int64_t unit_price,
                                         const caskit_cart_request *request,
                                         caskit_cart_result *result, caskit_error *error);
/* Either number may be CASKIT_CART_UNCHANGED. A quantity of 0 removes the line. */
CASKIT_API caskit_status caskit_cart_update(caskit_cart *carts, caskit_bytes cart, caskit_bytes sku,
                                            int64_t quantity, int64_t unit_price,
                                            const caskit_cart_request *request,
                                            caskit_cart_result *result, caskit_error *error);
/* A line that this makes has the price 0. To change a line that should exist, update it. */
CASKIT_API caskit_status caskit_cart_set(caskit_cart *carts, caskit_bytes cart, caskit_bytes sku,
                                         uint64_t quantity, const caskit_cart_request *request,
                                         caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_remove(caskit_cart *carts, caskit_bytes cart, caskit_bytes sku,
                                            const caskit_cart_request *request,
                                            caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_clear(caskit_cart *carts, caskit_bytes cart,
                                           const caskit_cart_request *request,
                                           caskit_cart_result *result, caskit_error *error);

/* Freezes the cart. The winner is `done`, and is so again if it repeats its operation ID. That does
 * not move its lapse, and a lapse does not lengthen the cart's lifetime. */
CASKIT_API caskit_status caskit_cart_checkout(caskit_cart *carts, caskit_bytes cart,
                                              const caskit_cart_request *request,
                                              caskit_cart_result *result, caskit_error *error);

/* Ends the cart, but only while the checkout with that operation ID is in force. It is safe to
 * repeat. If it is not `done`, the order must not be placed. */
CASKIT_API caskit_status caskit_cart_complete(caskit_cart *carts, caskit_bytes cart,
                                              caskit_bytes checkout_id, caskit_cart_result *result,
                                              caskit_error *error);

/* Undoes a checkout, if there is one. */
CASKIT_API caskit_status caskit_cart_reopen(caskit_cart *carts, caskit_bytes cart,
                                            const caskit_cart_request *request,
                                            caskit_cart_result *result, caskit_error *error);

/* Ends the cart, checked out or not. */
CASKIT_API caskit_status caskit_cart_delete(caskit_cart *carts, caskit_bytes cart,
                                            const caskit_cart_request *request,
                                            caskit_cart_result *result, caskit_error *error);

/*
 * Moves the lines of `from` to `into`, which it creates if need be, and ends `from`. It is safe to
 * repeat, with or without an operation ID. The request's ID and expectations concern `from`, and
 * its lifetime `into`. The result describes `into`, unless it is `from` that refuses.
 */
CASKIT_API caskit_status caskit_cart_merge(caskit_cart *carts, caskit_bytes from, caskit_bytes into,
                                           const caskit_cart_request *request,
                                           caskit_cart_result *result, caskit_error *error);

/* A fixed lower-case name, such as "version_differs". */
CASKIT_API const char *caskit_cart_outcome_name(uint32_t outcome);

#ifdef __cplusplus
}
#endif

#endif
