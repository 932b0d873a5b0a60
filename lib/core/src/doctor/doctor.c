/* The checks that are made by trying. */
#include "doctor/exam.h"

#include "servers/list_note.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <inttypes.h>
#include <stdlib.h>

enum {
    LATENCY_SAMPLES = 21,
    SLOW_US = 5000,
};

static const ck_kind scratch_kind = {.name = "doctor", .format = 1};

static bool fetch(ck_call *call, ck_item *item) {
    caskit__call_renew(call);
    return caskit__read(call, item, 1) == CASKIT_OK;
}

static bool send_command(ck_call *call, ck_verb verb, const ck_item *item, uint32_t ttl_s,
                         bool *done) {
    ck_command command = {.verb = verb,
                          .key = item->key,
                          .value = caskit_str("\xc0"),
                          .ttl_ms = ttl_s * 1000,
                          .plain_ttl = true,
                          .token = item->token};
    ck_answer answer;
    caskit__call_renew(call);
    bool answered = caskit__execute(call, &command, &answer) == CASKIT_OK;
    *done = answered && answer.reply == CK_DONE;
    return answered;
}

static int compare_times(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static bool check_reach(ck_exam *exam, ck_item *item) {
    int64_t times_us[LATENCY_SAMPLES];
    for (size_t i = 0; i < LATENCY_SAMPLES; i++) {
        int64_t began_us = caskit__monotonic_us(exam->call.client);
        if (!fetch(&exam->call, item)) {
            return caskit__exam_report_unreachable(exam);
        }
        times_us[i] = caskit__monotonic_us(exam->call.client) - began_us;
    }
    qsort(times_us, LATENCY_SAMPLES, sizeof times_us[0], compare_times);
    int64_t median_us = times_us[LATENCY_SAMPLES / 2];
    return caskit__exam_report(
        exam, "reachable", median_us < SLOW_US ? CASKIT_FINDING_OK : CASKIT_FINDING_NOTE,
        "use a nearer server: conflicts grow with the time of a round trip",
        "a read takes %" PRId64 " us (median of %d)", median_us, LATENCY_SAMPLES);
}

static bool check_tokens(ck_exam *exam, ck_item *item) {
    bool stored;
    if (!send_command(&exam->call, CK_ADD, item, CK_SCRATCH_TTL_S, &stored) ||
        !fetch(&exam->call, item)) {
        return caskit__exam_report_failure(exam, "tokens", &exam->call);
    }
    if (!stored || !item->found) {
        return caskit__exam_report(exam, "tokens", CASKIT_FINDING_UNFIT, CK_ADVICE_USE_MEMCACHED,
                                   "a new value could not be stored and read back");
    }
    bool issued = item->token.cas != 0;
    return caskit__exam_report(exam, "tokens", issued ? CASKIT_FINDING_OK : CASKIT_FINDING_UNFIT,
                               "start memcached without -C", "CAS tokens are %s",
                               issued ? "issued" : "not issued");
}

/* A second call has a second connection. */
static bool check_race(ck_exam *exam, ck_item *item) {
    ck_call rival;
    caskit__call_begin(&rival, exam->call.client);
    rival.only_server = exam->server;
    ck_item rivals_item = {.key = item->key};
    bool won = false;
    bool rival_won = false;
    bool fit = false;
    bool has_read = fetch(&rival, &rivals_item);
    if (has_read && !rivals_item.found) {
        caskit__exam_report(exam, "one_winner", CASKIT_FINDING_UNFIT, CK_ADVICE_LIST_EACH_SERVER,
                            "a second connection does not find what the first has stored");
    } else if (!has_read ||
               !send_command(&rival, CK_CAS, &rivals_item, CK_SCRATCH_TTL_S, &rival_won)) {
        caskit__exam_report_failure(exam, "one_winner", &rival);
    } else if (!send_command(&exam->call, CK_CAS, item, CK_SCRATCH_TTL_S, &won)) {
        caskit__exam_report_failure(exam, "one_winner", &exam->call);
    } else {
        fit = caskit__exam_report(
            exam, "one_winner", won != rival_won ? CASKIT_FINDING_OK : CASKIT_FINDING_UNFIT,
            CK_ADVICE_USE_MEMCACHED, "%d of 2 connections won with one token", won + rival_won);
    }
    caskit__buffer_free(&rivals_item.value);
    caskit__call_end(&rival, CASKIT_OK, NULL);
    return fit;
}

/* `touch` leaves the token as it is, so only the expiry can refuse it. */
static bool check_expiry(ck_exam *exam, ck_item *item) {
    bool touched;
    bool revived;
    if (!fetch(&exam->call, item) ||
        !send_command(&exam->call, CK_TOUCH, item, CK_EXPIRED_TTL_S, &touched) ||
        !send_command(&exam->call, CK_CAS, item, CK_SCRATCH_TTL_S, &revived)) {
        return caskit__exam_report_failure(exam, "expiry", &exam->call);
    }
    return caskit__exam_report(exam, "expiry", revived ? CASKIT_FINDING_UNFIT : CASKIT_FINDING_OK,
                               CK_ADVICE_USE_MEMCACHED, "an expired value's token is %s",
                               revived ? "accepted" : "refused");
}

/* It only reads, so that it gets in no client's way. A cluster's claim is for any list. */
static void check_list(ck_exam *exam) {
    const caskit_client *client = exam->call.client;
    ck_key key = caskit__side_key(client, CK_LIST_CLAIM_KEY);
    ck_item claim = {.key = &key};
    if (fetch(&exam->call, &claim) && claim.found) {
        ck_list_note theirs = caskit__list_note_decode(caskit__buffer_bytes(&claim.value));
        ck_list_note ours = caskit__list_note_of(client, client_view(client));
        if (theirs.epoch == 0 && theirs.placement != ours.placement) {
            caskit__exam_report(exam, "list", CASKIT_FINDING_UNFIT,
                                "give all clients the same list, spelled alike",
                                "other clients use it with the server list %s, and this one has %s",
                                theirs.text, ours.text);
        }
    }
    caskit__buffer_free(&claim.value);
}

caskit_status caskit_doctor_examine(caskit_client *client, size_t index,
                                    caskit_finding_fn on_finding, void *context,
                                    caskit_error *error) {
    if (!on_finding || index >= caskit_client_server_count(client)) {
        return CK_INVALID(error, "the client has no server %zu, or the function is NULL", index);
    }
    ck_key key;
    CK_TRY(caskit__key_family(&key, client, &scratch_kind, caskit_str("scratch"), error));
    ck_key number_key = key;
    caskit__key_add_number(&key, caskit__random(client));
    caskit__key_add_number(&number_key, caskit__random(client));

    ck_exam exam = {.server = index, .on_finding = on_finding, .context = context};
    ck_item item = {.key = &key};
    caskit__call_begin(&exam.call, client);
    exam.call.only_server = index;
    if (check_reach(&exam, &item)) {
        if (check_tokens(&exam, &item) && caskit__exam_addresses(&exam, &key) &&
            check_race(&exam, &item) && check_expiry(&exam, &item)) {
            caskit__exam_order(&exam, &number_key);
            check_list(&exam);
        }
        caskit__exam_settings(&exam);
        caskit__exam_losses(&exam);
    }
    caskit__buffer_free(&item.value);
    return caskit__call_end(&exam.call, CASKIT_OK, error);
}
