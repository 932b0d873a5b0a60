/*
 * Asks servers about their losses, and keeps each one's last answer.
 *
 * Statistics take as long as several writes, so a client that asks often does without them for a
 * moment. It stores a marker, which a restart or a flush would take too. And tokens count all of a
 * server's writes, so that of a new value shows whether there were enough for an eviction.
 */
#include "commands/loss_inquiry.h"
#include "routing/list_check.h"
#include "routing/replies.h"
#include "servers/loss_history.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    /* For so long, a marker can stand in for the statistics. */
    MARKED_US = 100000,
    MARKER_TTL_S = 600,
    LATELY_US = 1000000,
    /* A server that is down causes new connections all the time. */
    LEAST_GAP_US = 20000,
    /* A proxy may hang up on `stats`, and so fail the requests of others. */
    FIRST_REST_US = 25000,
    LONGEST_REST_US = 60000000,
    MOST_DOUBLINGS = 12,
};

/* They lie outside all namespaces, since they belong to the server and never move. */
static const ck_key note_key = {13, "caskit:losses"};
static const ck_key marker_prefix = {13, "caskit:marker"};

/* What a process knows of one server. Times are on the system's clock. */
typedef struct ck_loss_watch {
    ck_process_state local;
    ck_loss_history history;
    int64_t asked_at_us; /* For the history. */
    int64_t read_at_us;
    uint64_t placement_changed_at_ms;
    uint64_t first_token; /* Of a write before the reading, or 0. */
    uint64_t last_token;

    uint64_t marker; /* 0 for none. */
    uint64_t marked_at_uptime_s;
    bool marker_is_ripe; /* Any flush after the reading takes it. */

    int64_t tried_at_us;
    uint64_t connections_at_try;
    unsigned hang_ups; /* In a row. */
    int64_t rests_until_us;
} ck_loss_watch;

static ck_loss_watch *watch_of(const ck_call *call, size_t server) {
    return caskit__process_local_get(&client_server(call->client, server)->losses, call->client,
                                     sizeof(ck_loss_watch));
}

void caskit__loss_watches_free(caskit_client *client) {
    for (size_t i = 0; i < caskit_client_server_count(client); i++) {
        caskit__process_local_free(&client_server(client, i)->losses, client);
    }
}

static bool asks_for(const ck_inquiry *self, ck_inquiry_part part) {
    return self->parts & 1U << part;
}

static void ask_for(ck_inquiry *self, ck_inquiry_part part, ck_command command,
                    ck_request_list *batch) {
    self->parts |= 1U << part;
    self->replies[part] = (ck_buffer){0};
    self->requests[part] = ck_direct(self->probe->query.server, command,
                                     ck_is_read(command.verb) ? &self->replies[part] : NULL);
    ck_list_add(batch, &self->requests[part]);
}

static void ask_for_stats(ck_inquiry *self, ck_inquiry_part part, const char *group,
                          ck_request_list *batch) {
    ask_for(self, part, (ck_command){.verb = CK_STATS, .value = caskit_str(group)}, batch);
}

/* A read would make the marker count as new, and a flush can miss a new item. An `incr` that fails
 * leaves it as it is. */
static void ask_for_marker(ck_inquiry *self, ck_verb verb, ck_request_list *batch) {
    self->marker_key = marker_prefix;
    caskit__key_add_number(&self->marker_key, self->marker);
    ask_for(self, CK_ASK_MARKER,
            (ck_command){.verb = verb,
                         .key = &self->marker_key,
                         .value = CASKIT_STR("m"),
                         .ttl_ms = verb == CK_ADD ? MARKER_TTL_S * 1000 : 0,
                         .plain_ttl = true},
            batch);
}

/* With the watch's mutex held. It leaves half of the spare writes for the time of the request. */
static bool try_marker(ck_inquiry *self, ck_request_list *batch) {
    const ck_loss_watch *watch = self->watch;
    const ck_loss_query *query = &self->probe->query;
    uint64_t spare = caskit__loss_history_spare_writes(&watch->history, query);
    if (!watch->marker_is_ripe || watch->first_token == 0 ||
        watch->last_token - watch->first_token >= spare / 2 ||
        watch->placement_changed_at_ms != self->placement_changed_at_ms) {
        return false;
    }
    self->probe->intact =
        caskit__loss_history_answer(&watch->history, query, self->began_us - watch->read_at_us);
    self->last_safe_token = watch->first_token + spare;
    ask_for_marker(self, CK_INCR, batch);
    return true;
}

/* With the watch's mutex held. */
static void ask_for_report(ck_inquiry *self, const ck_call *call, bool is_busy,
                           ck_request_list *batch) {
    bool in_detail = self->watch->history.needs_detail;
    if (is_busy && self->marker == 0) {
        self->marker = caskit__random(call->client);
        ask_for_marker(self, CK_ADD, batch);
    }
    if (in_detail) {
        ask_for(self, CK_ASK_NOTE, (ck_command){.verb = CK_GETS, .key = &note_key}, batch);
    }
    ask_for_stats(self, CK_ASK_STATS, NULL, batch);
    ask_for_stats(self, CK_ASK_SETTINGS, "settings", batch);
    if (in_detail || is_busy) {
        ask_for_stats(self, CK_ASK_SLABS, "slabs", batch);
    }
    if (in_detail) {
        ask_for_stats(self, CK_ASK_ITEMS, "items", batch);
    }
}

/* Only a server that has answered before is asked behind a write, which a hang-up would put in
 * doubt. */
static bool begin(ck_inquiry *self, ck_call *call, ck_loss_probe *probe, bool behind_add,
                  ck_request_list *batch) {
    ck_loss_watch *watch = self->watch = watch_of(call, probe->query.server);
    probe->is_answered = false;
    probe->intact = (ck_intact){0};
    if (!watch) {
        return false;
    }
    self->probe = probe;
    self->parts = 0;
    self->placement_changed_at_ms = caskit__list_changed_at_ms(call, probe->query.server);
    self->began_us = client_now_us(call->client);
    pthread_mutex_lock(&watch->local.mutex);
    self->marker = watch->marker;
    /* A transport that waits for each reply also closes its connection after a failed `incr`. */
    bool is_busy = behind_add && call->scope->transport.ops->watch &&
                   self->began_us - watch->asked_at_us < MARKED_US;
    bool asks = behind_add ? watch->history.cause != CK_LOSS_UNTOLD
                           : self->began_us >= watch->rests_until_us;
    if (asks && !(is_busy && try_marker(self, batch))) {
        ask_for_report(self, call, is_busy, batch);
    }
    pthread_mutex_unlock(&watch->local.mutex);
    return asks;
}

bool caskit__inquiry_join(ck_inquiry *inquiry, ck_call *call, ck_loss_probe *probe,
                          ck_request_list *batch) {
    return begin(inquiry, call, probe, true, batch);
}

static void take_marker(ck_inquiry *self, uint64_t token) {
    ck_loss_watch *watch = self->watch;
    ck_reply reply = self->requests[CK_ASK_MARKER].reply;
    self->probe->is_answered =
        reply == CK_NOT_NUMERIC && token != 0 && token <= self->last_safe_token;
    pthread_mutex_lock(&watch->local.mutex);
    watch->last_token = CK_MAX(watch->last_token, token);
    if (reply != CK_NOT_NUMERIC && watch->marker == self->marker) {
        watch->marker = 0;
        watch->marker_is_ripe = false;
        watch->tried_at_us = self->began_us - LATELY_US;
    }
    pthread_mutex_unlock(&watch->local.mutex);
}

/* No `data` if it was not asked for. */
static caskit_bytes reply_to(const ck_inquiry *self, ck_inquiry_part part) {
    return asks_for(self, part) ? caskit__buffer_bytes(&self->replies[part]) : (caskit_bytes){0};
}

/* The first failure among the statistics. Those of two connections may be of two lives. */
static ck_reply outcome_of(const ck_inquiry *self) {
    for (ck_inquiry_part part = CK_ASK_STATS; part < CK_INQUIRY_PARTS; part++) {
        const ck_request *request = &self->requests[part];
        if (asks_for(self, part) && request->reply != CK_DONE) {
            return request->reply;
        }
        if (asks_for(self, part) &&
            request->connection_id != self->requests[CK_ASK_STATS].connection_id) {
            return CK_STALE_TOKEN;
        }
    }
    return CK_DONE;
}

static void keep_failure(ck_inquiry *self, ck_reply outcome, int64_t now_us) {
    ck_loss_watch *watch = self->watch;
    pthread_mutex_lock(&watch->local.mutex);
    watch->history = (ck_loss_history){0};
    watch->marker_is_ripe = false;
    if (outcome == CK_DONE) {
        watch->rests_until_us = now_us + LONGEST_REST_US;
    } else if ((outcome == CK_LOST || outcome == CK_REFUSED) && watch->hang_ups++ > 0) {
        int64_t rest_us = (int64_t)FIRST_REST_US << CK_MIN(watch->hang_ups, MOST_DOUBLINGS);
        watch->rests_until_us = now_us + CK_MIN(rest_us, LONGEST_REST_US);
    }
    pthread_mutex_unlock(&watch->local.mutex);
}

/* A history goes only with a marker that was stored before it was read. */
static void keep_history(ck_inquiry *self, const ck_loss_history *history,
                         const ck_server_report *report, uint64_t token, int64_t now_us) {
    ck_loss_watch *watch = self->watch;
    bool has_marked = asks_for(self, CK_ASK_MARKER);
    pthread_mutex_lock(&watch->local.mutex);
    if (self->began_us >= watch->asked_at_us) {
        if (has_marked && self->requests[CK_ASK_MARKER].reply == CK_DONE) {
            watch->marker = self->marker;
            watch->marked_at_uptime_s = report->now.uptime_s;
        }
        watch->marker_is_ripe =
            watch->marker != 0 && watch->marker == self->marker &&
            (report->flushes_by_token || report->now.uptime_s > watch->marked_at_uptime_s);
        watch->history = *history;
        watch->asked_at_us = watch->tried_at_us = self->began_us;
        watch->read_at_us = now_us;
        watch->placement_changed_at_ms = self->placement_changed_at_ms;
        watch->first_token = watch->last_token = token;
        watch->hang_ups = 0;
    }
    pthread_mutex_unlock(&watch->local.mutex);
}

static void send_by_itself(ck_call *call, ck_request *batch) {
    caskit__send_with_retry(call, batch, call->deadline_us - caskit__call_left_us(call) / 2);
}

/* If another client was first, its note is as good. */
static void write_note(const ck_inquiry *self, ck_call *call, const ck_loss_note *note) {
    const ck_request *read = &self->requests[CK_ASK_NOTE];
    ck_buffer bytes = {0};
    caskit__loss_note_encode(&bytes, note);
    ck_command command = {read->reply == CK_DONE ? CK_CAS : CK_ADD, &note_key,
                          caskit__buffer_bytes(&bytes),
                          .token = {read->number, read->connection_id}};
    ck_request write = ck_direct(read->server, command, NULL);
    if (!bytes.failed) {
        send_by_itself(call, &write);
    }
    caskit__buffer_free(&bytes);
}

/* Leaves the probe unanswered if another inquiry could do better. */
static void take_report(ck_inquiry *self, ck_call *call, uint64_t token, bool may_write) {
    int64_t now_us = client_now_us(call->client);
    ck_reply outcome = outcome_of(self);
    ck_server_report report;
    if (outcome != CK_DONE ||
        !caskit__report_parse(&report, reply_to(self, CK_ASK_STATS),
                              reply_to(self, CK_ASK_SETTINGS), reply_to(self, CK_ASK_SLABS),
                              reply_to(self, CK_ASK_ITEMS))) {
        keep_failure(self, outcome, now_us);
        self->probe->is_answered = may_write;
        return;
    }
    ck_loss_note note, next;
    ck_loss_history history;
    caskit__loss_note_decode(&note, reply_to(self, CK_ASK_NOTE), &report);
    ck_placement_change change = {self->placement_changed_at_ms,
                                  (uint64_t)caskit__wall_ms(call->client)};
    bool has_news = caskit__loss_history_make(&history, &report, change, &note, &next);
    keep_history(self, &history, &report, token, now_us);

    ck_loss_probe *probe = self->probe;
    probe->intact = caskit__loss_history_answer(&history, &probe->query, 0);
    bool falls_short = probe->intact.for_ms < probe->query.span_ms;
    bool lacks_detail = history.needs_detail && !report.has_items;
    bool should_write =
        falls_short && has_news && !lacks_detail && note.written_at.uptime_s < report.now.uptime_s;
    if (should_write && may_write) {
        write_note(self, call, &next);
    }
    probe->is_answered = !(falls_short && lacks_detail) && (may_write || !should_write);
}

static void free_replies(ck_inquiry *self) {
    for (ck_inquiry_part part = 0; part < CK_INQUIRY_PARTS; part++) {
        if (asks_for(self, part)) {
            caskit__buffer_free(&self->replies[part]);
        }
    }
}

void caskit__inquiry_end(ck_inquiry *inquiry, ck_call *call, uint64_t token) {
    if (asks_for(inquiry, CK_ASK_STATS)) {
        take_report(inquiry, call, token, false);
        free_replies(inquiry);
        inquiry->probe->is_answered &= token != 0;
    } else {
        take_marker(inquiry, token);
    }
}

ck_intact caskit__intact(ck_call *call, const ck_loss_query *query) {
    ck_loss_probe probe = {.query = *query};
    /* The first reading of a server shows whether a second, in detail, is needed. */
    for (int readings = 0; readings < 2 && !probe.is_answered; readings++) {
        ck_inquiry self;
        ck_request_list batch = {0};
        if (!begin(&self, call, &probe, false, &batch)) {
            break;
        }
        send_by_itself(call, batch.first);
        take_report(&self, call, 0, true);
        free_replies(&self);
    }
    return probe.intact;
}

ck_intact caskit__intact_lately(ck_call *call, const ck_loss_query *query) {
    ck_loss_watch *watch = watch_of(call, query->server);
    /* A proxy that has hung up on a new connection's `stats` would now break one that is in use. */
    if (!watch || client_server(call->client, query->server)->clock_failures > 0) {
        return (ck_intact){0};
    }
    int64_t now_us = client_now_us(call->client);
    uint64_t connections =
        atomic_load_explicit(&servers_of(call->client)->last_connection_id, memory_order_relaxed);
    pthread_mutex_lock(&watch->local.mutex);
    int64_t most_age_us = connections == watch->connections_at_try ? LATELY_US : LEAST_GAP_US;
    bool is_due = watch->tried_at_us == 0 || now_us - watch->tried_at_us >= most_age_us;
    if (is_due) {
        watch->tried_at_us = now_us;
        watch->connections_at_try = connections;
    }
    ck_intact intact =
        caskit__loss_history_answer(&watch->history, query, CK_MAX(now_us - watch->read_at_us, 0));
    pthread_mutex_unlock(&watch->local.mutex);
    return is_due ? caskit__intact(call, query) : intact;
}
