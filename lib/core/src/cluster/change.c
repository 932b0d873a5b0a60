/* A change as a whole: what to do about the records that it finds, and when to start over. */
#include "cluster/changer.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdio.h>

enum {
    MAX_RESTARTS = 12,
    MAX_FAILURES = 3,
    FIRST_PAUSE_US = 100000,
    LONGEST_PAUSE_US = 1000000,
    WATCH_EVERY_US = 200000,
    /* Another changer that shows no sign of life for this long, and two time-outs, is taken for
     * dead. It doubles each time, in case it was only slow. */
    FIRST_PATIENCE_US = 5000000,
};

typedef struct change {
    ck_changer *changer;
    const ck_layout *goal; /* NULL for an abort. */
    uint64_t checked_epoch;
    /* The change that it has joined or has tried to abort; NULL before that. */
    const ck_view *joined;
    bool is_over;
} change;

static caskit_status refuse_other_change(ck_changer *self, const ck_layout *found) {
    char names[300] = "";
    for (size_t i = 0, used = 0; i < found->count && used < sizeof names; i++) {
        if (found->listed[i].roles & CK_NEXT_MEMBER) {
            used += (size_t)snprintf(
                names + used, sizeof names - used, "%s%s", used ? "," : "",
                caskit_client_server_name(self->call.client, found->listed[i].server));
        }
    }
    return CK_FAIL(&self->call.error, CASKIT_MISMATCH,
                   "another change is unfinished; run it again, or abort it. Its list is %s",
                   names);
}

/* A server can be left out if clients will not need it, or if no more is to be copied to it. */
static bool may_be_gone(const ck_changer *self, const ck_layout *layout, const ck_listed *listed) {
    bool is_dead = self->is_dead[listed->server] || listed->roles & CK_GONE;
    switch (layout->phase) {
    case CASKIT_CLUSTER_ANNOUNCED:
    case CASKIT_CLUSTER_FROZEN:
        return is_dead && !(listed->roles & CK_NEXT_MEMBER);
    case CASKIT_CLUSTER_COPIED:
        return is_dead;
    case CASKIT_CLUSTER_STABLE:
        return false;
    default:
        return is_dead || !(listed->roles & CK_MEMBER);
    }
}

/* Asks each listed server, and marks those that the change must do without. */
static caskit_status call_the_roll(ck_changer *self, ck_layout *layout) {
    caskit_error *error = &self->call.error;
    const ck_view *found = self->records.newest;
    for (size_t i = 0; i < layout->count; i++) {
        caskit__record_poll_add(&self->records, layout->listed[i].server);
    }
    CK_TRY(caskit__record_poll_read(&self->records));
    for (ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        caskit_status status = caskit__changer_check_holder(
            self, caskit__record_poll_find(&self->records, each->server), layout->id, error);
        if (status != CASKIT_OK && !may_be_gone(self, layout, each)) {
            bool could_go =
                status == CASKIT_UNAVAILABLE &&
                may_be_gone(self, layout, &(ck_listed){each->server, each->roles | CK_GONE});
            return CK_FAIL(error, status, "%s%s", error->message,
                           could_go ? "; if it is stopped for good, name it as dead" : "");
        }
        each->roles =
            (uint16_t)(status == CASKIT_OK ? each->roles & ~CK_GONE : each->roles | CK_GONE);
    }
    return self->records.newest == found
               ? CASKIT_OK
               : CK_FAIL(error, CASKIT_CONTENTION, "the cluster's records have changed");
}

static bool all_have(const ck_record_poll *records, const ck_layout *layout) {
    for (size_t i = 0; i < layout->count; i++) {
        const ck_server_record *server_record =
            caskit__record_poll_find(records, layout->listed[i].server);
        if (server_record->result.status != CASKIT_OK ||
            !caskit__layout_equal(&server_record->record.view->layout, layout)) {
            return false;
        }
    }
    return true;
}

/* Another changer may have ended the change that this one had joined, and the other way. */
static caskit_status check_outcome(const change *self, const ck_layout *found, ck_course course) {
    caskit_error *error = &self->changer->call.error;
    bool has_ended = self->joined && found->epoch > self->joined->layout.epoch;
    if (course == CK_TOO_LATE ||
        (has_ended && !self->goal && caskit__layout_same_goal(found, &self->joined->layout))) {
        return CK_FAIL(error, CASKIT_MISMATCH,
                       "all keys have been copied, so the change can only be completed");
    }
    if (has_ended && self->goal && !caskit__layout_same_goal(found, self->goal)) {
        return CK_FAIL(error, CASKIT_MISMATCH,
                       "someone else has aborted this change, or made another after it");
    }
    if (course == CK_BEGIN && self->changer->keeps_members) {
        return CK_FAIL(error, CASKIT_MISMATCH, "someone has changed the members meanwhile");
    }
    return course == CK_OTHER_CHANGE ? refuse_other_change(self->changer, found) : CASKIT_OK;
}

static caskit_status check_own_list(ck_changer *self) {
    const ck_record_poll *records = &self->records;
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (each->server < servers_of(self->call.client)->known.listed &&
            each->result.status == CASKIT_OK &&
            each->record.view->layout.id != records->newest->layout.id) {
            return caskit__changer_check_holder(self, each, records->newest->layout.id,
                                                &self->call.error);
        }
    }
    return CASKIT_OK;
}

/* A long-lived client may remember a change that the servers have forgotten. */
static bool remembers_more(const ck_changer *self) {
    return caskit__layout_is_outdated(&self->records.newest->layout,
                                      &client_view(self->call.client)->layout);
}

/* The takeover will tell if a server fails. */
static void delete_spares(ck_changer *self, const ck_layout *layout) {
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        if ((each->roles & (CK_NEXT_MEMBER | CK_GONE)) == CK_NEXT_MEMBER) {
            (void)caskit__delete_spare(self, each->server);
        }
    }
}

static caskit_status carry_out(change *self, const ck_layout *layout, bool joins) {
    ck_changer *changer = self->changer;
    if (joins) {
        CK_TRY(caskit__view_of(changer->call.client, layout, &self->joined, &changer->call.error));
    }
    CK_TRY(caskit__changer_tell(changer, "announcing", 0));
    if (layout->phase == CASKIT_CLUSTER_ABORTING) {
        delete_spares(changer, layout);
    }
    CK_TRY(caskit__changer_take_over(changer, layout));
    CK_TRY(caskit__changer_finish(changer));
    const ck_layout *stable = &changer->view->layout;
    changer->report.epoch = stable->epoch;
    self->is_over = !self->goal || caskit__layout_same_goal(stable, self->goal);
    return CASKIT_OK;
}

static caskit_status attempt(change *self) {
    ck_changer *changer = self->changer;
    CK_TRY(caskit__changer_survey(changer));
    CK_TRY(check_own_list(changer));
    const ck_view *found = changer->records.newest;
    ck_course course = caskit__choose_course(&found->layout, self->goal);
    CK_TRY(check_outcome(self, &found->layout, course));
    changer->report.epoch = found->layout.epoch;
    self->is_over =
        course == CK_NOTHING_TO_DO &&
        (!self->goal || (all_have(&changer->records, &found->layout) && !remembers_more(changer)));
    if (self->is_over) {
        return CASKIT_OK;
    }
    ck_layout layout = found->layout;
    if (course == CK_BEGIN) {
        caskit__layout_announce(&layout, &found->layout, self->goal);
    } else if (course == CK_TURN_BACK) {
        layout.phase = CASKIT_CLUSTER_ABORTING;
    }
    CK_TRY(call_the_roll(changer, &layout));
    bool copies = has_yet_to_copy(layout.phase);
    /* The checks take time, so the next attempt reads the records again. */
    self->is_over = changer->options.dry_run;
    if (self->is_over || (copies && self->checked_epoch != layout.epoch)) {
        CK_TRY(copies ? caskit__check_change(changer, &layout) : CASKIT_OK);
        self->checked_epoch = layout.epoch;
        return CASKIT_OK;
    }
    /* Clients that remember that change too would take a lower epoch for outdated, and undo it. */
    if (is_calm(found->layout.phase) && remembers_more(changer)) {
        self->checked_epoch = layout.epoch = client_view(changer->call.client)->layout.epoch + 1;
    }
    return carry_out(self, &layout, copies || course == CK_TURN_BACK);
}

/* 0 unless another changer is at work. If two have each taken some records, the higher ID goes on.
 */
static uint64_t sign_of_rival(const ck_changer *self) {
    const ck_record_poll *records = &self->records;
    uint64_t rival = 0;
    uint64_t sign = 0;
    bool holds_some = false;
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (each->result.status == CASKIT_OK && each->record.changer != 0 &&
            caskit__layout_find(&records->newest->layout, each->server)) {
            holds_some |= each->record.changer == self->id;
            rival = each->record.changer == self->id ? rival : CK_MAX(rival, each->record.changer);
            sign += each->token.cas;
        }
    }
    bool yields = rival != 0 && (!holds_some || rival > self->id);
    return yields && records->newest->layout.phase != CASKIT_CLUSTER_STABLE ? sign : 0;
}

/* Two that kept taking over from each other would keep the keys frozen for ever. */
static caskit_status wait_for_rival(ck_changer *self, int64_t *patience_us) {
    const caskit_client *client = self->call.client;
    uint64_t last_sign = 0;
    for (int64_t until_us = INT64_MAX; caskit__monotonic_us(client) < until_us;) {
        uint64_t sign = caskit__changer_survey(self) == CASKIT_OK ? sign_of_rival(self) : 0;
        if (sign == 0) {
            return CASKIT_OK;
        }
        if (sign != last_sign) {
            until_us = caskit__monotonic_us(client) + *patience_us;
            last_sign = sign;
        }
        CK_TRY(caskit__changer_tell(self, "waiting", 0));
        caskit__sleep_us(client, WATCH_EVERY_US);
    }
    *patience_us *= 2;
    return CASKIT_OK;
}

caskit_status caskit__changer_run(ck_changer *self, const ck_layout *goal) {
    const caskit_client *client = self->call.client;
    change run = {.changer = self, .goal = goal};
    int64_t patience_us = FIRST_PATIENCE_US + 2 * client_timeout_us(client);
    for (uint64_t restarts = 0, failures = 0;;) {
        caskit_status status = attempt(&run);
        if (status == CASKIT_OK && run.is_over) {
            return status;
        }
        if (status == CASKIT_OK) {
            continue;
        }
        /* A full server can take a moment to free the record that it has replaced. */
        bool may_pass = status == CASKIT_UNAVAILABLE || status == CASKIT_OUTCOME_UNKNOWN ||
                        (status == CASKIT_SERVER_FULL && !goal);
        /* Until it has written, a failure leaves all as it was. */
        bool has_failed = self->view && may_pass;
        if (self->stopped_with != CASKIT_OK || (!has_failed && status != CASKIT_CONTENTION) ||
            ++restarts > MAX_RESTARTS || (failures += has_failed) > MAX_FAILURES) {
            return status;
        }
        /* A server that has timed out is not even asked for a while. */
        caskit__sleep_us(client, has_failed ? LONGEST_PAUSE_US
                                            : caskit__backoff_us(client, restarts - 1,
                                                                 FIRST_PAUSE_US, LONGEST_PAUSE_US));
        CK_TRY(goal ? wait_for_rival(self, &patience_us) : CASKIT_OK);
    }
}

/* Running it again would fail in the same way, and meanwhile keys would be out of service. */
static void abort_for_lack_of_room(ck_changer *self) {
    caskit_error cause = self->call.error;
    bool is_aborted = caskit__changer_run(self, NULL) == CASKIT_OK;
    caskit__describe(&self->call.error, cause.status, "%s%s", cause.message,
                     is_aborted ? ". The change was aborted, and no key has moved" : "");
    self->report.moved_keys = self->report.moved_bytes = self->report.freeze_ms = 0;
}

static caskit_status run_to_the_end(caskit_client *client, const char *servers,
                                    const caskit_cluster_options *options,
                                    caskit_cluster_changed *changed, caskit_error *error) {
    CK_TRY(caskit__struct_check(changed, error));
    ck_changer *self;
    CK_TRY(caskit__changer_new(&self, client, options, error));
    ck_layout goal;
    ck_known_servers *known = &servers_of(client)->known;
    caskit_status status =
        servers ? caskit__known_servers_read(known, servers, &goal, &self->call.error) : CASKIT_OK;
    if (status == CASKIT_OK) {
        status = caskit__changer_run(self, servers ? &goal : NULL);
    }
    bool lacks_room = servers && self->stopped_with == CASKIT_OK &&
                      (status == CASKIT_SERVER_FULL || status == CASKIT_OVER_LIMIT);
    if (lacks_room && self->view && has_yet_to_copy(self->view->layout.phase)) {
        abort_for_lack_of_room(self);
    }
    const ck_view *newest = client_view(client);
    if (status != CASKIT_OK && (self->view || lacks_room) &&
        newest->layout.phase != CASKIT_CLUSTER_STABLE) {
        caskit__describe(
            &self->call.error, status, "%s. The change is unfinished (%s): run it again%s",
            self->call.error.message, caskit_cluster_phase_name(newest->layout.phase),
            caskit__choose_course(&newest->layout, NULL) == CK_TURN_BACK ? ", or abort it" : "");
    }
    caskit__struct_out(changed, &self->report, sizeof self->report);
    return caskit__changer_end(self, status, error);
}

caskit_status caskit_cluster_change(caskit_client *client, const char *servers,
                                    const caskit_cluster_options *options,
                                    caskit_cluster_changed *changed, caskit_error *error) {
    return servers ? run_to_the_end(client, servers, options, changed, error)
                   : CK_INVALID(error, "the list of servers is NULL");
}

caskit_status caskit_cluster_abort(caskit_client *client, const caskit_cluster_options *options,
                                   caskit_cluster_changed *changed, caskit_error *error) {
    return run_to_the_end(client, NULL, options, changed, error);
}
