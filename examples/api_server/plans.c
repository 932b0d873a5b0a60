#include "plans.h"

#include <stdio.h>
#include <string.h>

/* Cuts `text` at its first colon, and returns what came after. */
static const char *split(char *text, const char *form) {
    char *colon = strchr(text, ':');
    if (!colon) {
        fprintf(stderr, "'%s' is not %s\n", text, form);
        return NULL;
    }
    *colon = '\0';
    return colon + 1;
}

bool plan_book_add_plan(plan_book *book, char *text) {
    const char *rules = split(text, "NAME:RULES");
    if (!rules) {
        return false;
    }
    if (book->plan_count == MAX_PLANS) {
        fprintf(stderr, "there are over %d plans\n", MAX_PLANS);
        return false;
    }
    caskit_error error;
    struct plan *plan = &book->plans[book->plan_count];
    if (caskit_ratelimit_policy_parse(&plan->policy, rules, &error) != CASKIT_OK) {
        fprintf(stderr, "plan %s: %s\n", text, error.message);
        return false;
    }
    plan->name = text;
    book->plan_count++;
    return true;
}

bool plan_book_add_key(plan_book *book, char *text) {
    const char *plan_name = split(text, "KEY:PLAN");
    if (!plan_name) {
        return false;
    }
    if (book->key_count == MAX_API_KEYS) {
        fprintf(stderr, "there are over %d keys\n", MAX_API_KEYS);
        return false;
    }
    for (size_t i = 0; i < book->plan_count; i++) {
        if (strcmp(book->plans[i].name, plan_name) == 0) {
            book->keys[book->key_count++] = (struct api_key){text, book->plans[i].policy};
            return true;
        }
    }
    fprintf(stderr, "no --plan before this key is called '%s'\n", plan_name);
    return false;
}

const caskit_ratelimit_policy *plan_book_policy(const plan_book *book, const char *key) {
    for (size_t i = 0; key && i < book->key_count; i++) {
        if (strcmp(book->keys[i].key, key) == 0) {
            return book->keys[i].policy;
        }
    }
    return NULL;
}

void plan_book_free(plan_book *book) {
    for (size_t i = 0; i < book->plan_count; i++) {
        caskit_ratelimit_policy_free(book->plans[i].policy);
    }
}
