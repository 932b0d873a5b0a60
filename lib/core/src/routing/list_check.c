#include "routing/list_check.h"

#include "routing/follow.h"
#include "routing/replies.h"
#include "runtime/sleeper.h"
#include "servers/address_book.h"
#include "servers/server_health.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    /* For so long, other calls go on while one renews the claims. */
    RENEWAL_US = 1000000,
    /* A claim that was seen this lately has not lapsed. It is touched with no read before, and the
     * call goes on if no answer comes. */
    SURELY_OURS_US = 10000000,
    FIRST_PAUSE_US = 100,
    /* Each further attempt follows a lost race, or news of a cluster. */
    MAX_ATTEMPTS = 8,
};

/* A claim lapses, and so says who uses the server now. The history stays, and says who did last. */
enum {
    CLAIM,
    HISTORY,
    RECORD,
    KEY_COUNT,
};

typedef struct member {
    size_t server;
    bool is_needed; /* The caller has a request for it. */
    bool has_answered;
    ck_request reads[KEY_COUNT];
    ck_buffer values[KEY_COUNT];
    ck_request writes[RECORD];
} member;

typedef struct list_check {
    ck_call *call;
    const ck_view *view;
    ck_key keys[KEY_COUNT];
    bool renews;
    ck_list_note own;
    member *members;
    member *end;
    ck_buffer encoded[RECORD];
} list_check;

typedef enum list_verdict {
    AGREED,
    PRESUMED,  /* The claims were touched, and no answer has come in time. */
    UNDECIDED, /* The batch may go out, and the next is checked again. */
    TRY_AGAIN,
    FAILED,
} list_verdict;

static bool has(const member *self, int key) {
    return self->has_answered && self->reads[key].reply == CK_DONE;
}

static bool lacks(const member *self, int key) {
    return self->has_answered && self->reads[key].reply == CK_MISSING;
}

static ck_list_note note_of(const member *self, int key) {
    return caskit__list_note_decode(caskit__buffer_bytes(&self->values[key]));
}

/* A proxy answers SERVER_ERROR for a server that is down, and still serves the other keys. */
static bool has_replied(const ck_call *call, const ck_request *read) {
    return ck_is_answer(read->reply) ||
           ((read->reply == CK_LOST || read->reply == CK_UNSENT) && call->session &&
            (call->session->server_batches[read->server]->fault.cause != read->cause
                 ? read->reply == CK_LOST
                 : call->session->server_batches[read->server]->fault.server_error));
}

static ck_request *prepare_write(list_check *self, member *each, int key, ck_verb verb) {
    const ck_request *read = &each->reads[key];
    ck_command command = {.verb = verb,
                          .key = &self->keys[key],
                          .value = caskit__buffer_bytes(&self->encoded[key]),
                          .ttl_ms = key == CLAIM ? CK_CLAIM_TTL_S * 1000 : 0,
                          .plain_ttl = true,
                          .token = {read->number, read->connection_id}};
    each->writes[key] = ck_direct(each->server, command, NULL);
    return &each->writes[key];
}

static void read_some(list_check *self, bool only_needed, int64_t patience_us) {
    ck_call *call = self->call;
    ck_request_list batch = {0};
    for (member *each = self->members; each < self->end; each++) {
        bool is_asked =
            only_needed ? each->is_needed : !caskit__server_is_down(call->client, each->server);
        if (!is_asked || each->has_answered) {
            continue;
        }
        if (self->renews) {
            ck_list_add(&batch, prepare_write(self, each, CLAIM, CK_TOUCH));
        }
        for (int key = 0; key < KEY_COUNT; key++) {
            ck_command read = {.verb = CK_GETS, .key = &self->keys[key]};
            each->reads[key] = ck_direct(each->server, read, &each->values[key]);
            ck_list_add(&batch, &each->reads[key]);
        }
    }
    if (batch.first) {
        caskit__send_with_retry(call, batch.first,
                                caskit__monotonic_us(call->client) + patience_us);
    }
    for (member *each = self->members; each < self->end; each++) {
        each->has_answered |= has_replied(call, &each->reads[CLAIM]);
    }
}

static int64_t patience_us(const list_check *self) {
    bool is_alone = self->members + 1 == self->end;
    return caskit__call_left_us(self->call) / (is_alone ? 1 : 2);
}

/* A silent server may take only a little of the time, unless the call cannot do without it. */
static void read_notes(list_check *self) {
    /* Giving up early would cost the connection, on a transport that cannot leave a reply for
     * later. */
    bool stays = self->renews && !self->call->scope->transport.ops->abandon;
    if (self->renews || self->members + 1 < self->end) {
        read_some(self, false, stays ? patience_us(self) : caskit__call_left_us(self->call) / 8);
    }
    if (!self->renews) {
        read_some(self, true, patience_us(self));
    }
}

/* The cause is copied, since the next round may replace it. */
static list_verdict fail(ck_call *call, const ck_request *read) {
    ck_session *session = call->session;
    snprintf(session->list_cause, sizeof session->list_cause, "%s", read->cause ? read->cause : "");
    bool is_final = read->reply == CK_OUT_OF_MEMORY || read->reply == CK_POSTPONED;
    session->list_failure =
        (ck_request){.reply = is_final ? read->reply : CK_UNSENT, .server = read->server};
    call->timed_out |= read->reply != CK_OUT_OF_MEMORY &&
                       (is_final || session->server_batches[read->server]->fault.timed_out);
    return FAILED;
}

static list_verdict refuse(const list_check *self, size_t server, const ck_list_note *theirs) {
    servers_of(self->call->client)->views.checked = NULL;
    ck_session *session = self->call->session;
    caskit__lists_explain(session->list_cause, sizeof session->list_cause, theirs, &self->own);
    session->list_failure = (ck_request){.reply = CK_OTHER_LIST, .server = (uint32_t)server};
    return FAILED;
}

static bool has_rival_claim(const list_check *self, const member *each) {
    return has(each, CLAIM) && note_of(each, CLAIM).placement != self->own.placement;
}

static const member *find_rival(const list_check *self) {
    for (const member *each = self->members; each < self->end; each++) {
        if (has_rival_claim(self, each)) {
            return each;
        }
    }
    return NULL;
}

/* A change shows only on the servers of the old list, so it is passed on to all. A history that is
 * missing shows none: its server is new, or has had a loss that it tells of by itself. */
static uint64_t last_change_ms(const list_check *self) {
    uint64_t last_ms = 0;
    bool has_changed = false;
    for (const member *each = self->members; each < self->end; each++) {
        if (has(each, HISTORY)) {
            ck_list_note history = note_of(each, HISTORY);
            last_ms = CK_MAX(last_ms, history.changed_at_ms);
            has_changed |= caskit__list_has_changed(&history, &self->own);
        }
    }
    uint64_t now_ms = (uint64_t)caskit__wall_ms(self->call->client);
    return has_changed ? CK_MAX(last_ms + 1, now_ms) : last_ms;
}

static bool must_write(const list_check *self, const member *each, int key) {
    if (!has(each, key)) {
        return lacks(each, key);
    }
    return key == CLAIM ? has_rival_claim(self, each)
                        : note_of(each, key).changed_at_ms != self->own.changed_at_ms;
}

/* A server that is full or has no tokens cannot keep a note, and is used all the same. The history
 * goes first, since it is written only once, and so a slow client gets further with each call. */
static list_verdict write_notes(list_check *self) {
    ck_call *call = self->call;
    ck_list_note history = self->own;
    history.text[0] = '\0';
    caskit__list_note_encode(&self->encoded[CLAIM], &self->own);
    caskit__list_note_encode(&self->encoded[HISTORY], &history);
    if (self->encoded[CLAIM].failed || self->encoded[HISTORY].failed) {
        return fail(call, &(ck_request){.reply = CK_OUT_OF_MEMORY});
    }
    ck_request_list writes = {0};
    for (member *each = self->members; each < self->end; each++) {
        for (int key = HISTORY; key >= CLAIM; key--) {
            if (must_write(self, each, key)) {
                ck_list_add(&writes,
                            prepare_write(self, each, key, has(each, key) ? CK_CAS : CK_ADD));
            } else if (key == CLAIM && has(each, key) && each->writes[key].reply != CK_DONE) {
                ck_list_add(&writes, prepare_write(self, each, key, CK_TOUCH));
            }
        }
    }
    if (writes.first) {
        caskit__send_with_retry(call, writes.first,
                                caskit__monotonic_us(call->client) + patience_us(self));
    }
    list_verdict verdict = AGREED;
    for (const ck_request *write = writes.first; write; write = write->next) {
        bool is_on_its_way = write->command.verb == CK_TOUCH && write->reply == CK_LOST;
        if (write->reply == CK_DONE || write->reply == CK_FULL || write->reply == CK_NO_TOKEN ||
            is_on_its_way) {
            continue;
        }
        if (ck_is_answer(write->reply) || caskit__call_has_time(call)) {
            return TRY_AGAIN;
        }
        if (write->command.verb != CK_TOUCH) {
            return fail(call, write);
        }
        /* The claim has just been read as ours, so the next call may renew it. */
        verdict = UNDECIDED;
    }
    return verdict;
}

/* A cluster's records decide, and so its client replaces any other claim. It puts lost records back
 * first, which lead that claim's client to the members. */
static list_verdict consult_cluster(list_check *self) {
    ck_call *call = self->call;
    bool is_plain = self->view->layout.id == 0;
    bool asks = false;
    for (const member *each = self->members; each < self->end; each++) {
        asks |= is_plain ? has(each, RECORD)
                         : must_write(self, each, HISTORY) || has_rival_claim(self, each);
    }
    ck_cluster_state state = asks ? caskit__cluster_mend_all(call) : (ck_cluster_state){0};
    if (client_view(call->client) != self->view) {
        return TRY_AGAIN;
    }
    if (state.rival) {
        ck_list_note theirs = caskit__list_note_of(call->client, state.rival);
        if (theirs.placement != self->own.placement) {
            return refuse(self, state.rivals_server, &theirs);
        }
    }
    bool has_no_cluster = is_plain ? runtime_of(call->client)->options.cluster : state.is_unproven;
    return has_no_cluster ? UNDECIDED : AGREED;
}

static list_verdict judge(list_check *self) {
    ck_call *call = self->call;
    read_notes(self);
    const member *missing = NULL;
    bool any_answer = false;
    for (const member *each = self->members; each < self->end; each++) {
        any_answer |= each->has_answered;
        missing = each->is_needed && !each->has_answered ? each : missing;
    }
    if (self->renews && !any_answer) {
        return PRESUMED;
    }
    if (missing && !self->renews &&
        (!any_answer || missing->reads[CLAIM].reply == CK_OUT_OF_MEMORY)) {
        fail(call, &missing->reads[CLAIM]);
        /* All members that the client knows may have left. */
        if (self->view->layout.id != 0 && caskit__call_has_time(call)) {
            caskit__cluster_catch_up(call);
        }
        return client_view(call->client) == self->view ? FAILED : TRY_AGAIN;
    }
    self->own.changed_at_ms = last_change_ms(self);
    list_verdict verdict = consult_cluster(self);
    if (verdict != AGREED) {
        return verdict;
    }
    const member *rival = self->view->layout.id == 0 ? find_rival(self) : NULL;
    if (rival) {
        ck_list_note theirs = note_of(rival, CLAIM);
        return refuse(self, rival->server, &theirs);
    }
    servers_of(call->client)->views.list_changed_at_ms = self->own.changed_at_ms;
    verdict = write_notes(self);
    if (verdict != AGREED || !missing || caskit__server_is_down(call->client, missing->server) ||
        call->session->server_batches[missing->server]->fault.refused) {
        return verdict;
    }
    return self->renews ? PRESUMED : UNDECIDED;
}

static size_t server_for(const ck_view *view, const ck_request *request) {
    return ck_goes_by_key(request) ? caskit__view_owner(view, request->command.key)
                                   : request->server;
}

static void mark_needed(const list_check *self, const ck_request *batch) {
    for (; batch; batch = batch->next) {
        size_t server = server_for(self->view, batch);
        for (member *each = self->members; each < self->end; each++) {
            each->is_needed |= each->server == server;
        }
    }
}

static list_verdict attempt(ck_call *call, const ck_request *batch) {
    caskit_client *client = call->client;
    ck_views *views = &servers_of(client)->views;
    int64_t began_us = client_now_us(client);
    const ck_view *view = client_view(client);
    list_check self = {.call = call,
                       .view = view,
                       .keys = {caskit__side_key(client, CK_LIST_CLAIM_KEY),
                                caskit__side_key(client, CK_LIST_HISTORY_KEY), views->record_key},
                       .renews = views->checked == view &&
                                 began_us - views->agreed_at_us < SURELY_OURS_US,
                       .own = caskit__list_note_of(client, view),
                       .members = calloc(view->now->count, sizeof(member))};
    if (!self.members) {
        return fail(call, &(ck_request){.reply = CK_OUT_OF_MEMORY});
    }
    self.end = self.members + view->now->count;
    bool awaits_address = false;
    for (size_t i = 0; i < view->now->count; i++) {
        self.members[i].server = view->now->servers[i];
        awaits_address |=
            view->layout.id != 0 && call->scope->addresses &&
            caskit__address_book_awaits(call->scope->addresses, view->now->servers[i]);
    }
    mark_needed(&self, batch);
    list_verdict verdict = awaits_address ? UNDECIDED : judge(&self);
    if (verdict == AGREED || verdict == PRESUMED) {
        views->agreed_at_us = verdict == AGREED ? began_us : views->agreed_at_us;
        views->checked_at_us = client_now_us(client);
        views->checked = view;
        views->surveyed_at_us = view->layout.id == 0 ? CK_MAX(began_us, 1) : views->surveyed_at_us;
    }
    for (member *each = self.members; each < self.end; each++) {
        for (int key = 0; key < KEY_COUNT; key++) {
            caskit__buffer_free(&each->values[key]);
        }
    }
    caskit__buffer_free(&self.encoded[CLAIM]);
    caskit__buffer_free(&self.encoded[HISTORY]);
    free(self.members);
    return verdict;
}

/* It waits for one check only, and not for long, since that may be stuck on another server. */
static bool await_check(const ck_call *call, int64_t until_us) {
    const caskit_client *client = call->client;
    int64_t most_us = caskit__call_left_us(call) / 8;
    ck_sleeper sleeper;
    caskit__sleeper_begin(&sleeper);
    for (int64_t pause_us = FIRST_PAUSE_US; pause_us < most_us && !caskit__cancelled() &&
                                            servers_of(client)->views.checking_until_us == until_us;
         pause_us *= 2) {
        caskit__sleeper_wait(&sleeper, &runtime_of(client)->system, pause_us);
    }
    caskit__sleeper_end(&sleeper);
    return is_list_checked(client, client_now_us(client));
}

/* Of many calls that find the list unchecked, the first checks it for all. */
static list_verdict check(ck_call *call, const ck_request *batch) {
    _Atomic int64_t *checking_until_us = &servers_of(call->client)->views.checking_until_us;
    int64_t now_us = client_now_us(call->client);
    int64_t until_us = *checking_until_us;
    int64_t own_until_us = now_us + client_timeout_us(call->client);
    bool is_first = now_us >= until_us &&
                    atomic_compare_exchange_strong(checking_until_us, &until_us, own_until_us);
    if (!is_first &&
        (is_list_checked(call->client, now_us - RENEWAL_US) || await_check(call, until_us))) {
        return AGREED;
    }
    list_verdict verdict = TRY_AGAIN;
    for (int attempts = 0; verdict == TRY_AGAIN && attempts < MAX_ATTEMPTS; attempts++) {
        verdict = attempt(call, batch);
    }
    if (verdict == TRY_AGAIN) {
        ck_request failure = {.reply = CK_UNSENT,
                              .cause = "the note of its server list could not be written",
                              .server = (uint32_t)server_for(client_view(call->client), batch)};
        verdict = fail(call, &failure);
    }
    if (is_first) {
        atomic_compare_exchange_strong(checking_until_us, &own_until_us, 0);
    }
    return verdict;
}

bool caskit__list_check(ck_call *call, ck_request *batch) {
    if (check(call, batch) != FAILED) {
        return true;
    }
    const ck_session *session = call->session;
    for (; batch; batch = batch->next) {
        batch->reply = session->list_failure.reply;
        batch->server = session->list_failure.server;
        batch->cause = session->list_cause;
    }
    return false;
}

uint64_t caskit__list_changed_at_ms(ck_call *call, size_t server) {
    const caskit_client *client = call->client;
    if (call->only_server == CK_ANY_SERVER && !is_list_checked(client, client_now_us(client)) &&
        caskit__session_take(call) == CASKIT_OK) {
        check(call, &(ck_request){.direct = true, .server = (uint32_t)server});
    }
    return servers_of(client)->views.list_changed_at_ms;
}
