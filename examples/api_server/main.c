/* An HTTP API with limits by API key and plan. Any number of copies can share the servers. */
#include "api.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: api_server --plan NAME:RULES... --key KEY:PLAN... [--port 8080]\n"
    "                  [--servers LIST] [--timeout 250ms] [--on-failure allow|refuse]\n"
    "Example:\n"
    "  api_server --plan free:burst=5/1s,minute=60/1m --key k1:free &\n"
    "  curl -i -H 'X-API-Key: k1' http://127.0.0.1:8080/\n"
    "  curl http://127.0.0.1:8080/metrics\n";

typedef struct settings {
    caskit_client_options client;
    caskit_ratelimit_options limiter;
    uint16_t port;
} settings;

static bool take_option(settings *chosen, plan_book *book, int option, char *value) {
    char *end;
    unsigned long port;
    switch (option) {
    case 'l':
        return plan_book_add_plan(book, value);
    case 'k':
        return plan_book_add_key(book, value);
    case 'p':
        port = strtoul(value, &end, 10);
        chosen->port = (uint16_t)port;
        return *end == '\0' && port > 0 && port <= UINT16_MAX;
    case 's':
        chosen->client.servers = value;
        return true;
    case 't':
        return !caskit_duration_parse(&chosen->client.timeout_ms, CASKIT_STR(value), NULL);
    case 'f':
        chosen->limiter.on_failure =
            strcmp(value, "allow") == 0 ? CASKIT_RATELIMIT_ALLOW : CASKIT_RATELIMIT_REFUSE;
        return strcmp(value, "allow") == 0 || strcmp(value, "refuse") == 0;
    default:
        return false;
    }
}

static bool read_settings(settings *chosen, plan_book *book, int argc, char **argv) {
    static const struct option options[] = {
        {"plan", required_argument, NULL, 'l'},
        {"key", required_argument, NULL, 'k'},
        {"port", required_argument, NULL, 'p'},
        {"servers", required_argument, NULL, 's'},
        {"timeout", required_argument, NULL, 't'},
        {"on-failure", required_argument, NULL, 'f'},
        {0},
    };
    int option;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread yet
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
        if (!take_option(chosen, book, option, optarg)) {
            return false;
        }
    }
    return optind == argc && book->key_count > 0;
}

static int serve_until_signal(api *self, uint16_t port) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    struct MHD_Daemon *daemon = api_start(self, port);
    if (!daemon) {
        return 1;
    }
    int received;
    sigwait(&stops, &received);
    MHD_stop_daemon(daemon);
    return 0;
}

int main(int argc, char **argv) {
    static api self;
    settings chosen = {
        .client = CASKIT_CLIENT_OPTIONS(.timeout_ms = 250),
        .limiter = CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW),
        .port = 8080,
    };
    caskit_error error;
    int exit_code = 2;
    if (!read_settings(&chosen, &self.book, argc, argv)) {
        fputs(usage, stderr);
    } else if (caskit_client_new(&self.client, &chosen.client, &error) ||
               caskit_ratelimit_open(&self.limiter, self.client, "api", &chosen.limiter, &error)) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        exit_code = serve_until_signal(&self, chosen.port);
    }
    caskit_ratelimit_close(self.limiter);
    caskit_client_free(self.client);
    plan_book_free(&self.book);
    return exit_code;
}
