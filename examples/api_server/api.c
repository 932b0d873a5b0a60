#include "api.h"

#include <caskit/ratelimit_headers.h>

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum {
    IDLE_TIMEOUT_S = 90
};

typedef struct answer {
    unsigned status;
    const char *body;
} answer;

static const answer unknown_key = {MHD_HTTP_UNAUTHORIZED, "{\"error\":\"unknown API key\"}\n"};
static const answer limited = {MHD_HTTP_TOO_MANY_REQUESTS, "{\"error\":\"rate limit reached\"}\n"};
static const answer unavailable = {MHD_HTTP_SERVICE_UNAVAILABLE, "{\"error\":\"try again\"}\n"};
static const answer greeting = {MHD_HTTP_OK, "{\"message\":\"hello\"}\n"};

static void add_header(void *response, const char *name, const char *value) {
    MHD_add_response_header(response, name, value);
}

/* Without a policy, the response has no limiter fields. */
static enum MHD_Result respond(struct MHD_Connection *connection, answer chosen,
                               const caskit_ratelimit_policy *policy,
                               const caskit_ratelimit_decision *decision) {
    struct MHD_Response *response = MHD_create_response_from_buffer(
        strlen(chosen.body), (void *)chosen.body, MHD_RESPMEM_PERSISTENT);
    if (!response) {
        return MHD_NO;
    }
    add_header(response, "Content-Type", "application/json");
    if (policy) {
        caskit_ratelimit_headers(policy, decision,
                                 CASKIT_RATELIMIT_HEADERS_IETF | CASKIT_RATELIMIT_HEADERS_X,
                                 add_header, response, NULL);
    }
    enum MHD_Result queued = MHD_queue_response(connection, chosen.status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result serve(const api *self, struct MHD_Connection *connection) {
    const char *key = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "X-API-Key");
    const caskit_ratelimit_policy *policy = plan_book_policy(&self->book, key);
    if (!policy) {
        return respond(connection, unknown_key, NULL, NULL);
    }
    /* The subject is readable in memcached's keys: if API keys are secret, use an account's ID. */
    caskit_error error;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    if (caskit_ratelimit_hit(self->limiter, policy, CASKIT_STR(key), 1, &decision, &error)) {
        fprintf(stderr, "failed: %s\n", error.message);
        return respond(connection, unavailable, NULL, NULL);
    }
    if (decision.degraded) {
        fprintf(stderr, "degraded: %s\n", error.message);
    }
    return respond(connection, decision.allowed ? greeting : limited, policy, &decision);
}

static enum MHD_Result serve_metrics(const api *self, struct MHD_Connection *connection) {
    char *text;
    if (caskit_metrics_text(&text, self->client, NULL) != CASKIT_OK) {
        return respond(connection, unavailable, NULL, NULL);
    }
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);
    caskit_metrics_free(text);
    if (!response) {
        return MHD_NO;
    }
    add_header(response, "Content-Type", caskit_metrics_content_type());
    enum MHD_Result queued = MHD_queue_response(connection, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return queued;
}

/* Called for the head, each part of the body, and the end. Answering early would close the
 * connection. */
static enum MHD_Result on_request(void *self, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **begun) {
    (void)method, (void)version, (void)upload;
    if (*begun && *upload_size == 0) {
        return strcmp(url, "/metrics") == 0 ? serve_metrics(self, connection)
                                            : serve(self, connection);
    }
    *begun = connection;
    *upload_size = 0;
    return MHD_YES;
}

/* A call blocks, so each connection gets a thread. They all share one client. */
struct MHD_Daemon *api_start(api *self, uint16_t port) {
    struct sockaddr_in loopback = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ERROR_LOG, port,
        NULL, NULL, on_request, self, MHD_OPTION_SOCK_ADDR, &loopback,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
}
