#include "generated_log.h"

#include <harness/harness.h>

#include <stdio.h>
#include <time.h>

enum {
    LIMIT = 10,
    WINDOW_S = 10,
    CLIENTS = 30,
    /* Shortly before midnight on 29 February 2024. */
    START_S = 1709251100,
};

generated_log generate_log(void) {
    generated_log log;
    uint64_t seed = 14;
    int64_t time_s = START_S;
    for (size_t i = 0; i < GENERATED_REQUESTS; i++) {
        time_s += random_between(&seed, 0, 11) == 0;
        /* Low numbers come often, so some clients are far over the limit and some are near it. */
        uint64_t client = random_between(&seed, 0, random_between(&seed, 0, CLIENTS - 1));
        log.requests[i] = (generated_request){(unsigned)client, time_s};
    }
    return log;
}

void shuffle_log(generated_log *log) {
    uint64_t seed = 7;
    for (size_t i = GENERATED_REQUESTS - 1; i > 0; i--) {
        size_t other = random_between(&seed, 0, i);
        generated_request moved = log->requests[i];
        log->requests[i] = log->requests[other];
        log->requests[other] = moved;
    }
}

typedef struct request_text {
    char address[32];
    char with_port[48];
    char common[32];
    char date[16];
    char clock[16];
} request_text;

static request_text spell(generated_request request, size_t position) {
    request_text text;
    bool is_ipv6 = request.client % 2 == 1;
    snprintf(text.address, sizeof text.address, "%s%u", is_ipv6 ? "2001:db8::" : "198.51.100.",
             request.client + 1);
    snprintf(text.with_port, sizeof text.with_port, "%s%s%s:%zu", is_ipv6 ? "[" : "", text.address,
             is_ipv6 ? "]" : "", 1024 + position);
    struct tm utc;
    gmtime_r(&(time_t){request.time_s}, &utc);
    strftime(text.common, sizeof text.common, "%d/%b/%Y:%T", &utc);
    strftime(text.date, sizeof text.date, "%F", &utc);
    strftime(text.clock, sizeof text.clock, "%T", &utc);
    return text;
}

static void write_common(FILE *out, log_style style, const request_text *text, size_t position) {
    if (style == STYLE_VIRTUAL_HOSTS) {
        fprintf(out, "shop%zu.example:443 ", position % 3);
    }
    fputs(style == STYLE_PORTS ? text->with_port : text->address, out);
    for (size_t proxy = 0; style == STYLE_FORWARDED && proxy < position % 3; proxy++) {
        fprintf(out, ", 10.0.%zu.%zu", proxy, position % 200);
    }
    fprintf(out, " - - [%s +0000] \"GET /%zu HTTP/1.1\" 200 5 \"-\" \"Agent\"\n", text->common,
            position);
}

static void write_line(FILE *out, log_style style, generated_request request, size_t position) {
    request_text text = spell(request, position);
    if (style == STYLE_HAPROXY) {
        fprintf(out, "Feb 29 %s lb haproxy[7]: %s:%zu [%s.000] web app/one 0/0/1/2/3 200 5\n",
                text.clock, text.address, 1024 + position, text.common);
    } else if (style == STYLE_LOAD_BALANCER) {
        fprintf(out, "h2 %sT%s.000000Z app/shop/1 %s 10.0.0.1:80 200 \"GET / HTTP/2.0\"\n",
                text.date, text.clock, text.with_port);
    } else if (style == STYLE_W3C) {
        fprintf(out, "%s%s %s 10.0.0.1 GET %s 200\r\n",
                position == 0 ? "#Version: 1.0\r\n#Fields: date time s-ip cs-method c-ip s\r\n"
                              : "",
                text.date, text.clock, text.address);
    } else if (style == STYLE_JSON_ISO) {
        fprintf(out, "{\"ts\":\"%sT%sZ\",\"request\":{\"client\":\"%s\"}}\n", text.date, text.clock,
                text.with_port);
    } else if (style == STYLE_JSON_EPOCH) {
        fprintf(out, "{\"request\":{\"client\":\"%s\"},\"ts\":%lld.25}\n", text.address,
                (long long)request.time_s);
    } else {
        write_common(out, style, &text, position);
    }
}

void write_log(const generated_log *log, log_style style, const char *path) {
    FILE *out = fopen(path, "w");
    require(out);
    for (size_t i = 0; i < GENERATED_REQUESTS; i++) {
        write_line(out, style, log->requests[i], i);
    }
    require(fclose(out) == 0);
}

static size_t admitted_in_window(const generated_log *log, const bool *admitted,
                                 generated_request request) {
    size_t count = 0;
    for (size_t i = 0; i < GENERATED_REQUESTS; i++) {
        count += admitted[i] && log->requests[i].client == request.client &&
                 log->requests[i].time_s > request.time_s - WINDOW_S;
    }
    return count;
}

/* The model steps through the seconds, and neither sorts nor uses the limiter. */
size_t write_verdicts(const generated_log *log, const char *path) {
    bool admitted[GENERATED_REQUESTS] = {0};
    for (int64_t time_s = START_S; time_s <= START_S + GENERATED_REQUESTS; time_s++) {
        for (size_t i = 0; i < GENERATED_REQUESTS; i++) {
            if (log->requests[i].time_s == time_s) {
                admitted[i] = admitted_in_window(log, admitted, log->requests[i]) < LIMIT;
            }
        }
    }
    FILE *out = fopen(path, "w");
    require(out);
    size_t refused = 0;
    for (size_t i = 0; i < GENERATED_REQUESTS; i++) {
        fprintf(out, "%s\t%s\n", admitted[i] ? "allowed" : "refused",
                spell(log->requests[i], i).address);
        refused += !admitted[i];
    }
    require(fclose(out) == 0);
    return refused;
}
