/* The real store layer, with each message spoiled in turn. dialogue.h says what is checked. */
#include "dialogue.h"

#include <harness/harness.h>

#include <caskit-private/checks.h>

enum {
    PATIENT_MS = 20000,
    HASTY_MS = 60,
    PROMISED_OVERRUN_US = 50000,
    /* A busy machine can hold up any one run. A real overrun shows every time. */
    TRIES = 5,
    LEAST_MESSAGES = 8,
};

static void with_no_fault_every_call_succeeds(void **state) {
    assert_int_equal(dialogue_run((relay_fault){.message = SIZE_MAX}, PATIENT_MS).failures, 0);
}

static void cut_at_every_byte(bool in_reply) {
    relay_fault fault = {.in_reply = in_reply};
    size_t cuts = 0;
    for (;; cuts++) {
        fault.action = cuts % 2 ? RELAY_RESET : RELAY_CLOSE;
        dialogue_outcome outcome = dialogue_run(fault, PATIENT_MS);
        if (outcome.spoiled_size == 0) {
            break;
        }
        assert_int_equal(outcome.unsettled, 0);
        assert_in_range(outcome.failures, 0, 1);
        if (fault.offset++ >= outcome.spoiled_size) {
            fault.message++;
            fault.offset = 0;
        }
    }
    require(fault.message >= LEAST_MESSAGES);
    print_message("%zu cuts in %zu messages\n", cuts, fault.message);
}

static void a_cut_in_any_request_is_settled_or_reported(void **state) {
    cut_at_every_byte(false);
}

static void a_cut_in_any_reply_is_settled_or_reported(void **state) {
    cut_at_every_byte(true);
}

/* Returns the worst overrun. */
static int64_t spoil_each_message_in_time(relay_fault fault) {
    int64_t worst_us = 0;
    for (;; fault.message++) {
        dialogue_outcome outcome;
        int tries = 0;
        do {
            require(tries++ < TRIES);
            outcome = dialogue_run(fault, HASTY_MS);
        } while (outcome.worst_overrun_us > PROMISED_OVERRUN_US ||
                 (outcome.spoiled_size == 0 && outcome.failures > 0));
        worst_us = CK_MAX(worst_us, outcome.worst_overrun_us);
        if (outcome.spoiled_size == 0) {
            require(fault.message >= LEAST_MESSAGES);
            return worst_us;
        }
    }
}

static void stall_everywhere(relay_action action) {
    /* A stall after a request is one before its reply, and the other way round. */
    static const relay_fault places[] = {{.in_reply = false, .offset = 0},
                                         {.in_reply = false, .offset = 7},
                                         {.in_reply = true, .offset = 0},
                                         {.in_reply = true, .offset = 4}};
    int64_t worst_us = 0;
    for (size_t i = 0; i < COUNT(places); i++) {
        relay_fault fault = places[i];
        fault.action = action;
        int64_t overrun_us = spoil_each_message_in_time(fault);
        worst_us = CK_MAX(worst_us, overrun_us);
    }
    print_message("worst overrun: %.1f ms\n", (double)worst_us / 1000);
}

static void a_stalled_connection_keeps_to_the_deadline(void **state) {
    stall_everywhere(RELAY_STALL);
}

static void a_stalled_server_keeps_to_the_deadline(void **state) {
    stall_everywhere(RELAY_STALL_ALL);
}

static void a_dripping_request_keeps_to_the_deadline(void **state) {
    int64_t worst_us = spoil_each_message_in_time(
        (relay_fault){.action = RELAY_DRIP, .piece_size = 4, .pause_ms = 5});
    print_message("worst overrun: %.1f ms\n", (double)worst_us / 1000);
}

static void replies_that_drip_byte_by_byte_are_read_rightly(void **state) {
    relay_fault fault = {.in_reply = true, .action = RELAY_DRIP, .piece_size = 1, .pause_ms = 1};
    for (dialogue_outcome outcome; (outcome = dialogue_run(fault, PATIENT_MS)).spoiled_size > 0;) {
        assert_int_equal(outcome.failures, 0);
        fault.message++;
    }
    require(fault.message >= LEAST_MESSAGES);
}

static void answer_each_message(relay_fault fault, const char *const *answers, size_t count) {
    fault.action = RELAY_ANSWER;
    for (size_t i = 0; i < count; i++) {
        fault.answer = answers[i];
        spoil_each_message_in_time(fault);
    }
}

static void a_request_that_is_refused_changes_nothing(void **state) {
    static const char *const refusals[] = {
        "ERROR\r\n",
        "ERROR Too many open connections\r\n",
        "CLIENT_ERROR bad command line format\r\n",
        "SERVER_ERROR out of memory storing object\r\n",
        "SERVER_ERROR object too large for cache\r\n",
    };
    answer_each_message((relay_fault){0}, refusals, COUNT(refusals));
}

/* The request has been carried out, so none of these may pass for "not applied". */
static void a_senseless_reply_is_never_taken_for_an_answer(void **state) {
    static const char *const nonsense[] = {
        "SERVER_ERROR backend failure\r\n",
        "HTTP/1.1 400 Bad Request\r\n\r\n",
        "-ERR unknown command\r\n",
        "\r\n",
    };
    answer_each_message((relay_fault){.in_reply = true}, nonsense, COUNT(nonsense));
}

static void a_broken_list_of_values_is_never_a_miss(void **state) {
    static const char *const lists[] = {
        "VALUE stray 0 1 1\r\nx\r\nEND\r\n",
        "VALUE ck::value:f:a 0 99 1\r\nshort\r\nEND\r\n",
        "VALUE ck::value:f:a 0 1 1\r\nx\r\nSERVER_ERROR out of memory writing get response\r\n",
        "STORED\r\n",
        "EXISTS\r\n",
    };
    for (size_t i = 0; i < COUNT(lists); i++) {
        relay_fault first_read = {.in_reply = true, .action = RELAY_ANSWER, .answer = lists[i]};
        require(dialogue_run(first_read, HASTY_MS).failures > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(with_no_fault_every_call_succeeds),
        TEST(a_cut_in_any_request_is_settled_or_reported),
        TEST(a_cut_in_any_reply_is_settled_or_reported),
        TEST(a_stalled_connection_keeps_to_the_deadline),
        TEST(a_stalled_server_keeps_to_the_deadline),
        TEST(a_dripping_request_keeps_to_the_deadline),
        TEST(replies_that_drip_byte_by_byte_are_read_rightly),
        TEST(a_request_that_is_refused_changes_nothing),
        TEST(a_senseless_reply_is_never_taken_for_an_answer),
        TEST(a_broken_list_of_values_is_never_a_miss),
    };
    return RUN_TESTS(tests, 1);
}
