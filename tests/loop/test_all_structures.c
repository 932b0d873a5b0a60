/* A thousand calls in flight from one thread, over all six structures and three servers. */
#include "mixed_calls.h"

#include <stdlib.h>

enum {
    MANY = 1000,
    NAME_COUNT = 20,
    /* Call i + STRIDE has the kind and the name of call i. */
    STRIDE = KIND_COUNT * NAME_COUNT,
};

static void plan(mixed_call calls[MANY]) {
    for (size_t i = 0; i < MANY; i++) {
        calls[i] = mixed_call_of(i % KIND_COUNT, i / KIND_COUNT % NAME_COUNT);
    }
}

static caskit_loop *start_all(mixed_call calls[MANY], const structures *on) {
    caskit_loop *loop;
    assert_ok(caskit_loop_new(&loop, on->client, NULL, &fixture.error));
    for (size_t i = 0; i < MANY; i++) {
        mixed_call_start(&calls[i], on, loop);
    }
    return loop;
}

/* Each must have succeeded, whatever was cancelled beside it. */
static size_t finish_those_done(caskit_loop *loop) {
    size_t count = 0;
    for (caskit_call *call; (call = caskit_loop_take_done(loop)); count++) {
        ((mixed_call *)caskit_call_context(call))->call = NULL;
        assert_ok(caskit_call_finish(call, &fixture.error));
    }
    return count;
}

static void free_leases(mixed_call calls[MANY]) {
    for (size_t i = 0; i < MANY; i++) {
        caskit_lock_lease_free(calls[i].lease);
    }
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Calls on one name may take effect in any order, so their answers are compared as sets. */
static void sort_answers(const mixed_call calls[MANY], uint64_t answers[MANY]) {
    for (size_t i = 0; i < MANY; i++) {
        answers[i] = (uint64_t)(i % STRIDE) << 32 | mixed_call_answer(&calls[i]);
    }
    qsort(answers, MANY, sizeof *answers, compare_numbers);
}

static void assert_ids_differ(const mixed_call calls[MANY]) {
    for (size_t i = NEXT_ID; i < MANY; i += KIND_COUNT) {
        for (size_t k = NEXT_ID; k < i && calls[i].status == CASKIT_OK; k += KIND_COUNT) {
            require(calls[i].id != calls[k].id);
        }
    }
}

/* Less the ones that have asked. */
static uint64_t connections_so_far(void) {
    static uint64_t questions;
    uint64_t total = 0;
    for (size_t i = 0; i < fixture.server_count; i++, questions++) {
        total += server_stat(&fixture.servers[i], "total_connections");
    }
    return total - questions;
}

/* If starting all calls takes over 250 ms, as under TSan, a connection is too old by its first
 * write for the server's clock to be read on it, and is replaced once. */
static void assert_few_connections_since(uint64_t before) {
    assert_in_range(connections_so_far() - before, fixture.server_count, 2 * fixture.server_count);
}

static void a_thousand_calls_in_flight_answer_as_blocking_calls_do(void **state) {
    static mixed_call blocking[MANY], in_flight[MANY];
    static uint64_t expected[MANY], found[MANY];
    structures first = structures_open("blocking", 5), second = structures_open("loop", 5);
    plan(blocking);
    for (size_t i = 0; i < MANY; i++) {
        mixed_call_run(&blocking[i], &first);
    }

    plan(in_flight);
    uint64_t connections = connections_so_far();
    caskit_loop *loop = start_all(in_flight, &second);
    for (size_t left = MANY; left > 0; left -= finish_those_done(loop)) {
        caskit_loop_wait(loop, -1);
    }
    assert_few_connections_since(connections);
    caskit_loop_free(loop);

    sort_answers(blocking, expected);
    sort_answers(in_flight, found);
    for (size_t i = 0; i < MANY; i++) {
        assert_int_equal(found[i], expected[i]);
    }
    for (size_t i = 0; i < STRIDE; i++) {
        assert_int_equal(mixed_call_stored(&in_flight[i], &second),
                         mixed_call_stored(&blocking[i], &first));
    }
    assert_ids_differ(in_flight);
    free_leases(blocking);
    free_leases(in_flight);
    structures_close(&first);
    structures_close(&second);
}

/* Returns how many were still in flight. */
static size_t cancel_some(mixed_call calls[MANY], uint64_t *seed) {
    size_t count = 0;
    for (uint64_t tries = random_between(seed, 0, 60); tries > 0; tries--) {
        mixed_call *chosen = &calls[random_between(seed, 0, MANY - 1)];
        if (chosen->call) {
            chosen->status = caskit_call_cancel(chosen->call, &fixture.error);
            chosen->call = NULL;
            count++;
            if (chosen->status != CASKIT_CANCELLED && chosen->status != CASKIT_OUTCOME_UNKNOWN) {
                assert_ok(chosen->status);
            }
        }
    }
    return count;
}

static void assert_stored_as_reported(const mixed_call calls[MANY], const structures *on) {
    for (size_t first = 0; first < STRIDE; first++) {
        call_kind kind = calls[first].kind;
        uint64_t certain = 0, possible = 0;
        for (size_t i = first; i < MANY && kind != NEXT_ID; i += STRIDE) {
            certain += calls[i].status == CASKIT_OK;
            possible += calls[i].status != CASKIT_CANCELLED;
        }
        if (kind == BLOOM_ADD || kind == ACQUIRE) {
            certain = kind == BLOOM_ADD ? certain > 0 : 0;
            possible = possible > 0;
        }
        assert_in_range(mixed_call_stored(&calls[first], on), certain, possible);
    }
}

static void cancels_at_any_moment_report_truly_and_harm_no_other_call(void **state) {
    static mixed_call calls[MANY];
    size_t cancelled = 0, unknown = 0;
    for (uint64_t round = 1; round <= 10; round++) {
        uint64_t seed = round;
        flush_servers();
        structures on = structures_open("", 100);
        plan(calls);
        uint64_t connections = connections_so_far();
        caskit_loop *loop = start_all(calls, &on);
        for (size_t left = MANY; left > 0; left -= finish_those_done(loop)) {
            left -= cancel_some(calls, &seed);
            caskit_loop_wait(loop, (int64_t)random_between(&seed, 0, 1));
        }
        assert_few_connections_since(connections);
        caskit_loop_free(loop);
        assert_stored_as_reported(calls, &on);
        assert_ids_differ(calls);
        for (size_t i = 0; i < MANY; i++) {
            cancelled += calls[i].status == CASKIT_CANCELLED;
            unknown += calls[i].status == CASKIT_OUTCOME_UNKNOWN;
        }
        free_leases(calls);
        structures_close(&on);
    }
    require(cancelled > 0 && unknown > 0);
}

static void a_lock_wait_holds_up_no_other_call_and_can_be_cancelled(void **state) {
    static mixed_call calls[MANY];
    structures on = structures_open("", 100);
    mixed_call holder = mixed_call_of(ACQUIRE, NAME_COUNT);
    mixed_call *patient = &calls[0], *impatient = &calls[1];
    plan(calls);
    holder.request.wait_ms = 60000;
    *patient = *impatient = holder;
    mixed_call_run(&holder, &on);

    caskit_loop *loop = start_all(calls, &on);
    for (size_t left = MANY - 2; left > 0; left -= finish_those_done(loop)) {
        caskit_loop_wait(loop, -1);
    }
    require(patient->call && impatient->call);
    assert_status(caskit_call_cancel(impatient->call, &fixture.error), CASKIT_CANCELLED);
    assert_ok(caskit_lock_release(holder.lease, &fixture.error));
    caskit_loop_wait(loop, -1);
    assert_int_equal(finish_those_done(loop), 1);
    require(!impatient->lease);
    require(caskit_lock_lease_fence(patient->lease) > caskit_lock_lease_fence(holder.lease));

    caskit_loop_free(loop);
    caskit_lock_lease_free(holder.lease);
    free_leases(calls);
    structures_close(&on);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_thousand_calls_in_flight_answer_as_blocking_calls_do),
        TEST(cancels_at_any_moment_report_truly_and_harm_no_other_call),
        TEST(a_lock_wait_holds_up_no_other_call_and_can_be_cancelled),
    };
    return RUN_TESTS(tests, 3);
}
