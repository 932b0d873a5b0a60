#include "routes.h"

#include "forward_auth.h"
#include "json_api.h"

#include <caskit/metrics.h>

#include <string.h>

#define BEARER "Bearer "

/* Its time does not tell how much of a guess was right. */
static bool is_token(caskit_bytes guess, const char *token) {
    size_t size = strlen(token);
    if (!guess.data || guess.size != size) {
        return false;
    }
    volatile unsigned difference = 0;
    for (size_t i = 0; i < size; i++) {
        difference |= (unsigned)(((const char *)guess.data)[i] ^ token[i]);
    }
    return difference == 0;
}

/* Behind a proxy, Authorization is the client's own, and Traefik can add nothing but a query. */
static bool has_token(http_request *request, const char *token) {
    caskit_bytes bearer = http_header(request, "Authorization", NULL);
    size_t skipped = strlen(BEARER);
    return (bearer.size > skipped && strncasecmp(bearer.data, BEARER, skipped) == 0 &&
            is_token((caskit_bytes){(const char *)bearer.data + skipped, bearer.size - skipped},
                     token)) ||
           is_token(http_header(request, "Caskit-Token", NULL), token) ||
           is_token(caskit_str(http_query(request, "token")), token);
}

static void answer_metrics(const service *self, http_request *request) {
    char *text;
    caskit_error error;
    if (caskit_metrics_text(&text, self->client, &error) != CASKIT_OK) {
        http_fail(request, 503, "%s", error.message);
        return;
    }
    FILE *out = http_output(request);
    fprintf(out,
            "%s# HELP caskit_serve_reload_failed 1 if the last reload has kept the old settings.\n"
            "# TYPE caskit_serve_reload_failed gauge\ncaskit_serve_reload_failed %d\n",
            text, self->reload_failed);
    caskit_metrics_free(text);
    http_write_metrics(self->http, out);
    http_answer(request, 200, caskit_metrics_content_type());
}

static void call_api(service *self, http_request *request, const char *method, const char *verb) {
    if (strcmp(method, "POST") != 0) {
        http_add_header(request, "Allow", "POST");
        http_fail(request, 405, "use POST");
    } else if (!self->config->token && http_header(request, "Origin", NULL).data) {
        /* Any web page can have a browser on this machine post to loopback. */
        http_fail(request, 403, "a request from a web page, which has Origin, needs a token");
    } else {
        json_api(self, request, verb);
    }
}

/* What follows the prefix, or NULL. */
static const char *after(const char *path, const char *prefix) {
    return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

void route(void *context, http_request *request, const char *method, const char *path) {
    service *self = context;
    const char *rest;
    if (strcmp(path, "/healthz") == 0) {
        fputs("ok\n", http_output(request));
        http_answer(request, 200, "text/plain");
    } else if (self->config->token && !has_token(request, self->config->token)) {
        http_add_header(request, "WWW-Authenticate", "Bearer");
        http_fail(request, 401, "the rate limiter's token is missing or wrong");
    } else if ((rest = after(path, "/auth/"))) {
        forward_auth(self, request, rest, 429);
    } else if ((rest = after(path, "/auth_request/"))) {
        /* nginx takes any refusal but 401 and 403 for a failure. */
        forward_auth(self, request, rest, 403);
    } else if ((rest = after(path, "/v1/"))) {
        call_api(self, request, method, rest);
    } else if (strcmp(path, "/metrics") == 0) {
        answer_metrics(self, request);
    } else {
        http_fail(request, 404,
                  "the paths are /auth/NAME, /v1/hit and its kin, /metrics and /healthz");
    }
}
