/* Who is calling, and under which policy. A real service would ask its own database. */
#ifndef API_SERVER_PLANS_H
#define API_SERVER_PLANS_H

#include <caskit/ratelimit.h>

#include <stdbool.h>

enum {
    MAX_PLANS = 16,
    MAX_API_KEYS = 256
};

/* Names and keys are borrowed from the command line. */
typedef struct plan_book {
    size_t plan_count;
    size_t key_count;
    struct plan {
        const char *name;
        caskit_ratelimit_policy *policy;
    } plans[MAX_PLANS];
    struct api_key {
        const char *key;
        const caskit_ratelimit_policy *policy;
    } keys[MAX_API_KEYS];
} plan_book;

/* Take "NAME:RULES" and "KEY:PLAN", and print why if they cannot. */
bool plan_book_add_plan(plan_book *book, char *text);
bool plan_book_add_key(plan_book *book, char *text);

/* NULL for a key that is missing or unknown. */
const caskit_ratelimit_policy *plan_book_policy(const plan_book *book, const char *key);

void plan_book_free(plan_book *book);

#endif
