/*
 * Asks a rate limiter about many subjects at once, from one thread on libuv.
 *
 *   libuv_limit 127.0.0.1:11211 2/1m ann bob ann ann
 */
#include "adapter.h"

#include <caskit/ratelimit_async.h>

#include <stdio.h>
#include <stdlib.h>

/* A call borrows its arguments, so they live here until it is finished. */
typedef struct question {
    const char *subject;
    caskit_ratelimit_decision decision;
} question;

static int exit_code;

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit_code = 1;
}

static void print_answer(caskit_call *call) {
    question *asked = caskit_call_context(call);
    caskit_error error;
    if (caskit_call_finish(call, &error) == CASKIT_OK) {
        printf("%s %s\n", asked->subject, asked->decision.allowed ? "allowed" : "refused");
    } else {
        fail(error.message);
    }
    free(asked);
}

static void ask(uv_caskit *adapter, caskit_ratelimit *limiter,
                const caskit_ratelimit_policy *policy, const char *subject) {
    question *asked = malloc(sizeof *asked);
    if (!asked) {
        fail("out of memory");
        return;
    }
    *asked = (question){subject, CASKIT_RATELIMIT_DECISION()};
    caskit_call *call;
    caskit_error error;
    if (caskit_ratelimit_hit_start(&call, adapter->calls, limiter, policy, CASKIT_STR(subject), 1,
                                   &asked->decision, &error) != CASKIT_OK) {
        fail(error.message);
        free(asked);
        return;
    }
    caskit_call_set_context(call, asked);
    uv_caskit_wake(adapter);
}

int main(int argc, char **argv) {
    if (argc < 4) {
        fputs("Usage: libuv_limit SERVERS RULES SUBJECT...\n", stderr);
        return 2;
    }
    caskit_error error;
    caskit_client *client = NULL;
    caskit_ratelimit *limiter = NULL;
    caskit_ratelimit_policy *policy = NULL;
    uv_caskit adapter;
    uv_loop_t *loop = uv_default_loop();
    if (caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = argv[1]), &error) ||
        caskit_ratelimit_open(&limiter, client, "api", NULL, &error) ||
        caskit_ratelimit_policy_parse(&policy, argv[2], &error) ||
        uv_caskit_open(&adapter, loop, client, print_answer, &error)) {
        fail(error.message);
    } else {
        for (int i = 3; i < argc; i++) {
            ask(&adapter, limiter, policy, argv[i]);
        }
        uv_run(loop, UV_RUN_DEFAULT);
        uv_caskit_close(&adapter);
        uv_run(loop, UV_RUN_DEFAULT);
    }
    uv_loop_close(loop);
    caskit_ratelimit_policy_free(policy);
    caskit_ratelimit_close(limiter);
    caskit_client_free(client);
    return exit_code;
}
