/* A seeded access log, written in several styles, and a model of its verdicts under one rule. */
#ifndef TESTS_GENERATED_LOG_H
#define TESTS_GENERATED_LOG_H

#include <stddef.h>
#include <stdint.h>

#define GENERATED_RULE "10/10s"

enum {
    GENERATED_REQUESTS = 1500
};

typedef enum log_style {
    STYLE_COMBINED,
    STYLE_PORTS,
    STYLE_VIRTUAL_HOSTS,
    STYLE_FORWARDED,
    STYLE_HAPROXY,
    STYLE_LOAD_BALANCER,
    STYLE_W3C,
    STYLE_JSON_ISO, /* Both JSON styles have the keys request.client and ts. */
    STYLE_JSON_EPOCH,
} log_style;

typedef struct generated_request {
    unsigned client;
    int64_t time_s;
} generated_request;

typedef struct generated_log {
    generated_request requests[GENERATED_REQUESTS];
} generated_log;

/* In time order. */
generated_log generate_log(void);
void shuffle_log(generated_log *log);

void write_log(const generated_log *log, log_style style, const char *path);

/* Writes what `limit replay` must print, and returns how many requests are refused. */
size_t write_verdicts(const generated_log *log, const char *path);

#endif
