/*
 * A long-lived client, for what the command cannot do: the update loop, a loader, and a crash
 * within a call. It is compiled against each build, so it may use only the API of the first
 * release, and what it has checked for.
 *
 * Each line of input is "JOB NAME ARGUMENT", and gets one line in reply. Any failure ends it.
 */
#include <caskit/cart.h>
#include <caskit/ratelimit.h>
#include <caskit/shardcounter.h>
#if __has_include(<caskit/shardcounter_sync.h>)
#include <caskit/shardcounter_sync.h>
#endif

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifndef VARIANT_OPTIONS
#define VARIANT_OPTIONS
#endif

enum {
    PATIENCE_MS = 20000
};

static caskit_error error;
static caskit_client *client;
static caskit_values *values;
static caskit_ratelimit *limiter;
static caskit_shardcounter *counters;
static caskit_cart *carts;
static long clock_readings_until_crash;

static void require(bool condition, const char *complaint) {
    if (!condition) {
        fprintf(stderr, "client: %s\n", complaint);
        _exit(1);
    }
}

static void must(caskit_status status) {
    require(status == CASKIT_OK, error.message);
}

static long number(const char *text) {
    return strtol(text, NULL, 10);
}

/* Every step of a call reads the clock, so this hook can end the process between any two steps. */
static int64_t read_clock_or_crash(void *context) {
    (void)context;
    if (clock_readings_until_crash > 0 && --clock_readings_until_crash == 0) {
        puts("crashed");
        _exit(0);
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

typedef struct value_edit {
    const char *argument;
    char text[256];
} value_edit;

static caskit_status edit_value(void *context, const caskit_value *current, caskit_change *change) {
    value_edit *edit = context;
    snprintf(edit->text, sizeof edit->text, "%.*s", (int)current->bytes.size,
             (const char *)current->bytes.data);
    if (strcmp(edit->argument, "delete") == 0) {
        caskit_change_delete(change);
    } else if (strcmp(edit->argument, "read") != 0) {
        snprintf(edit->text, sizeof edit->text, "%ld", number(edit->text) + 1);
        caskit_change_write(change, CASKIT_STR(edit->text), (uint64_t)number(edit->argument));
    }
    return CASKIT_OK;
}

/* The argument is "read", "delete", or a lifetime in ms with which to store the value plus 1. */
static void update_value(const char *name, const char *argument) {
    value_edit edit = {.argument = argument};
    caskit_update_result result = CASKIT_UPDATE_RESULT();
    must(caskit_update(values, CASKIT_STR(name), edit_value, &edit, &result, &error));
    printf("%ld %" PRIu64 " %" PRIu64 "\n", number(edit.text), result.version, result.incarnation);
}

static void hit(const char *subject, const char *rules) {
    caskit_ratelimit_policy *policy = NULL;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    must(caskit_ratelimit_policy_parse(&policy, rules, &error));
    must(caskit_ratelimit_hit(limiter, policy, CASKIT_STR(subject), 1, &decision, &error));
    caskit_ratelimit_policy_free(policy);
    puts(decision.allowed ? "allowed" : "refused");
}

/* The argument is "merge" or a delta. */
static void count(const char *name, const char *argument) {
    caskit_bytes counter = CASKIT_STR(name);
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    if (strcmp(argument, "merge") == 0) {
        must(caskit_shardcounter_merge(counters, counter, &total, &error));
    } else {
        must(caskit_shardcounter_add(counters, counter, number(argument), &error));
    }
    printf("%" PRIu64 "\n", total.n);
}

#ifdef CASKIT_SHARDCOUNTER_DATABASE
static caskit_status hand_out_row(void *total, const caskit_bytes *names, size_t count,
                                  caskit_shardcounter_rows *rows, caskit_error *failure) {
    (void)count;
    (void)failure;
    caskit_shardcounter_rows_add(rows, names[0], *(const int64_t *)total, NULL);
    return CASKIT_OK;
}

/* Reads the counter through a row with this bare total. */
static void load(const char *name, const char *row) {
    caskit_bytes counter = CASKIT_STR(name);
    int64_t bare_total = number(row);
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    must(caskit_shardcounter_get_or_load(
        counters, &CASKIT_SHARDCOUNTER_DATABASE(.context = &bare_total, .load = hand_out_row),
        &counter, 1, &total, &error));
    printf("%" PRId64 "\n", total.total);
}
#endif

static void add_to_cart(const char *cart, const char *sku) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    must(caskit_cart_add(carts, CASKIT_STR(cart), CASKIT_STR(sku), 1, 100, NULL, &result, &error));
    puts(caskit_cart_outcome_name(result.outcome));
}

/* The name of the source is also the operation ID. */
static void merge_as(caskit_cart_request request, const char *from, const char *into) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    request.operation_id = CASKIT_STR(from);
    must(caskit_cart_merge(carts, CASKIT_STR(from), CASKIT_STR(into), &request, &result, &error));
    puts(caskit_cart_outcome_name(result.outcome));
}

static void merge_carts(const char *from, const char *into) {
    merge_as(CASKIT_CART_REQUEST(), from, into);
}

/* The headers of 1.0.0 lack this macro, and merge policies too. */
#ifdef CASKIT_CART_UNCHANGED
static void merge_by_max(const char *from, const char *into) {
    merge_as(CASKIT_CART_REQUEST(.on_conflict = CASKIT_CART_MAX, .into_existing = 1), from, into);
}
#endif

static void plan_crash(const char *name, const char *readings) {
    (void)name;
    clock_readings_until_crash = number(readings);
    puts("planned");
}

static void run_job(const char *job, const char *name, const char *argument) {
    static const struct {
        const char *job;
        void (*run)(const char *name, const char *argument);
    } jobs[] = {
        {"value", update_value},
        {"hit", hit},
        {"count", count},
        {"cart", add_to_cart},
        {"merge", merge_carts},
        {"crash", plan_crash},
#ifdef CASKIT_SHARDCOUNTER_DATABASE
        {"load", load},
#endif
#ifdef CASKIT_CART_UNCHANGED
        {"merge-by-max", merge_by_max},
#endif
    };
    for (size_t i = 0; i < sizeof jobs / sizeof jobs[0]; i++) {
        if (strcmp(job, jobs[i].job) == 0) {
            jobs[i].run(name, argument);
            return;
        }
    }
    require(false, "no such job");
}

/* The families are the command's default, so that it can look at what the jobs store. */
static void open_handles(const char *servers) {
    must(caskit_client_new(&client,
                           &CASKIT_CLIENT_OPTIONS(.servers = servers, .timeout_ms = PATIENCE_MS,
                                                  .wall_clock_us = read_clock_or_crash,
                                                  VARIANT_OPTIONS),
                           &error));
    must(caskit_values_open(&values, client, "default", NULL, &error));
    must(caskit_ratelimit_open(&limiter, client, "default", NULL, &error));
    must(caskit_shardcounter_open(&counters, client, "default", NULL, &error));
    must(caskit_cart_open(&carts, client, "default", NULL, &error));
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: client SERVERS");
    setlinebuf(stdout);
    open_handles(argv[1]);
    char job[16];
    char name[256];
    char argument[256];
    while (scanf("%15s %255s %255s", job, name, argument) == 3) {
        run_job(job, name, argument);
    }
    return 0;
}
