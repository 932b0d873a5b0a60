/* caskit beside a program's own libmemcached handle. They share the server and nothing else. */
#include <caskit/ratelimit.h>

#include <libmemcached-1.0/memcached.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char page_key[] = "page:home";

/* The program's cache, in whichever protocol and with whichever settings it has today. */
static void serve_page(memcached_st *cache) {
    size_t size;
    uint32_t flags;
    memcached_return_t code;
    char *page = memcached_get(cache, page_key, strlen(page_key), &size, &flags, &code);
    puts(page ? "served from the cache" : "rendered");
    if (!page) {
        memcached_set(cache, page_key, strlen(page_key), "<html>", 6, 60, 0);
    }
    free(page);
}

static caskit_status serve_three(memcached_st *cache, caskit_client *client, caskit_error *error) {
    caskit_ratelimit *pages = NULL;
    caskit_ratelimit_policy *policy = NULL;
    caskit_status status = caskit_ratelimit_open(&pages, client, "pages", NULL, error);
    if (status == CASKIT_OK) {
        status = caskit_ratelimit_policy_parse(&policy, "2/1m", error);
    }
    for (int request = 0; request < 3 && status == CASKIT_OK; request++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        status = caskit_ratelimit_hit(pages, policy, CASKIT_STR("visitor"), 1, &decision, error);
        if (decision.allowed) {
            serve_page(cache);
        } else if (status == CASKIT_OK) {
            puts("refused");
        }
    }
    caskit_ratelimit_policy_free(policy);
    caskit_ratelimit_close(pages);
    return status;
}

int main(int argc, char **argv) {
    memcached_st *cache = argc == 2 ? memcached_create(NULL) : NULL;
    if (!cache) {
        fputs("Usage: beside_libmemcached /path/to/socket\n", stderr);
        return 2;
    }
    memcached_behavior_set(cache, MEMCACHED_BEHAVIOR_BINARY_PROTOCOL, 1);
    memcached_server_add_unix_socket(cache, argv[1]);

    caskit_error error;
    caskit_client *client = NULL;
    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = argv[1]), &error) ||
                 serve_three(cache, client, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    }
    caskit_client_free(client);
    memcached_free(cache);
    return failed;
}
