/* Writes a client's metrics in Prometheus text format, version 0.0.4. */
#include "exchange/exchange.h"
#include "metrics/tree.h"

#include <caskit/metrics.h>

#include <caskit-private/buffer.h>
#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define LATENCY_NAME "caskit_client_call_duration_seconds"

/* For our own short texts. Users' text goes through `put_label`. */
__attribute__((format(printf, 2, 3))) static void put(ck_buffer *out, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    caskit__buffer_append(out, text, CK_MIN((size_t)size, sizeof text - 1));
}

static void put_heading(ck_buffer *out, const char *name, const char *type, const char *help) {
    put(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_counter(ck_buffer *out, const char *name, uint64_t count, const char *help) {
    put_heading(out, name, "counter", help);
    put(out, "%s %" PRIu64 "\n", name, count);
}

/* With no trailing zeros, since queries match a bucket's bound as text. No %g, whose decimal point
 * depends on the locale. */
static void put_seconds(ck_buffer *out, uint64_t time_us) {
    put(out, "%" PRIu64, time_us / 1000000);
    uint64_t fraction = time_us % 1000000;
    int digits = 6;
    for (; fraction > 0 && fraction % 10 == 0; fraction /= 10) {
        digits--;
    }
    if (fraction > 0) {
        put(out, ".%0*" PRIu64, digits, fraction);
    }
}

/* Each bucket is read once, so the buckets and the count agree while other threads add. */
static void put_latency(ck_buffer *out, const ck_latency *latency) {
    put_heading(out, LATENCY_NAME, "histogram", "How long the calls that needed a server took.");
    uint64_t count = 0;
    for (size_t i = 0; i < LATENCY_BOUND_COUNT; i++) {
        count += latency->buckets[i];
        put(out, LATENCY_NAME "_bucket{le=\"");
        put_seconds(out, (uint64_t)caskit__latency_bounds_us[i]);
        put(out, "\"} %" PRIu64 "\n", count);
    }
    count += latency->buckets[LATENCY_BOUND_COUNT];
    put(out, LATENCY_NAME "_bucket{le=\"+Inf\"} %" PRIu64 "\n" LATENCY_NAME "_sum ", count);
    put_seconds(out, latency->sum_us);
    put(out, "\n" LATENCY_NAME "_count %" PRIu64 "\n", count);
}

static void put_client(ck_buffer *out, const caskit_client *client) {
    put_counter(out, "caskit_client_calls_total", exchange_of(client)->calls,
                "Calls that needed a server.");
    put_counter(out, "caskit_client_round_trips_total", exchange_of(client)->round_trips,
                "Waits for replies, from one server or several.");
    put_counter(out, "caskit_client_conflicts_total", exchange_of(client)->conflicts,
                "Writes that lost to another writer.");
    put_counter(out, "caskit_client_retries_total", exchange_of(client)->retries,
                "Requests made again, after a conflict or a broken connection.");
    put_counter(out, "caskit_client_errors_total", exchange_of(client)->errors,
                "Calls that failed.");
    put_latency(out, &exchange_of(client)->latency);
}

/* The format also escapes a line feed, which no label holds. */
static void put_label(ck_buffer *out, const char *name, const char *value) {
    put(out, "%s=\"", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\') {
            caskit__buffer_append(out, "\\", 1);
        }
        caskit__buffer_append(out, value, 1);
    }
    put(out, "\",");
}

/* `counted` is the group or one of its members. A result that has not yet happened is written as
 * 0, so that Prometheus sees its first time as an increase. */
static void put_results(ck_buffer *out, const ck_metric *group, const ck_metric *counted) {
    const ck_metric_family *family = group->family;
    const char *const *results = counted == group ? family->group_results : family->member_results;
    for (size_t i = 0; i < CK_METRIC_MAX_RESULTS && results[i]; i++) {
        put(out, "%s{", family->name);
        put_label(out, family->group_label, group->label);
        put_label(out, family->member_label, counted == group ? "" : counted->label);
        put(out, "result=\"%s\"} %" PRIu64 "\n", results[i], counted->counts[i]);
    }
}

/* Whether anything has been counted or added at this node or below it. */
static bool is_used(const ck_metric *metric) {
    bool used = false;
    for (; metric; metric = metric->other) {
        used |= metric->child_count > 0;
        for (size_t i = 0; i < CK_METRIC_MAX_RESULTS; i++) {
            used |= metric->counts[i] > 0;
        }
    }
    return used;
}

/* Writes the groups of a family's root, for which `group` is NULL, or the members of a group. */
// NOLINTNEXTLINE(misc-no-recursion): the tree has three levels
static void put_children(ck_buffer *out, const ck_metric *parent, const ck_metric *group) {
    const ck_metric *other = is_used(parent->other) ? parent->other : NULL;
    for (size_t i = 0; i <= parent->slot_count; i++) {
        const ck_metric *child = i < parent->slot_count ? parent->slots[i] : other;
        if (child) {
            put_results(out, group ? group : child, child);
            put_children(out, child, child);
        }
    }
}

caskit_status caskit_metrics_text(char **text, const caskit_client *client, caskit_error *error) {
    CK_TRY(ck_check_given(text, "place for the text", error));
    *text = NULL;
    CK_TRY(ck_check_given(client, "client", error));
    ck_buffer out = {0};
    put_client(&out, client);
    for (const ck_metric *root = exchange_of(client)->metric_families; root;
         root = root->next_family) {
        put_heading(&out, root->family->name, "counter", root->family->help);
        put_children(&out, root, NULL);
    }
    caskit__buffer_append(&out, "", 1);
    if (out.failed) {
        caskit__buffer_free(&out);
        return CK_NO_MEMORY(error);
    }
    *text = (char *)out.data;
    return CASKIT_OK;
}

void caskit_metrics_free(char *text) {
    free(text);
}

const char *caskit_metrics_content_type(void) {
    return "text/plain; version=0.0.4; charset=utf-8";
}
