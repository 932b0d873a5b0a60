/* Threads that share connections, and transports that share state. */
#include "certificates.h"

#include <core/tally.h>
#include <faults/wire.h>

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit/ratelimit.h>

#include <stdio.h>

enum {
    THREADS = 24,
    ROUNDS = 100,
};

typedef struct crowd {
    caskit_client *client;
    const server *pausing; /* By the first thread, if not NULL. */
    _Atomic bool calm;
    _Atomic uint64_t failures;
} crowd;

/* Replies that reach the wrong thread show, since each thread counts from a base of its own. */
typedef struct own_counter {
    ck_key key;
    uint64_t least;
    uint64_t most;
} own_counter;

static own_counter counters[THREADS];

static void set_counters(caskit_client *client) {
    for (size_t i = 0; i < THREADS; i++) {
        own_counter *own = &counters[i];
        char base[24];
        own->least = own->most = (i + 1) << 32;
        own->key.size = (uint8_t)snprintf(own->key.text, sizeof own->key.text, "k%zu", i);
        snprintf(base, sizeof base, "%llu", (unsigned long long)own->least);
        assert_ok(wire_execute(client, (ck_command){CK_ADD, &own->key, .value = caskit_str(base)},
                               &(ck_answer){0}));
    }
}

/* Returns whether the replies were right, or were errors that allow for what happened. */
static bool add_and_read(crowd *all, own_counter *own, int64_t timeout_us) {
    ck_buffer value = {0};
    ck_request read = {.command = {.verb = CK_GETS, &own->key}, .into = &value};
    ck_request add = {.next = &read, .command = {CK_INCR, &own->key, .delta = 1}};
    ck_call call;
    caskit__call_begin(&call, all->client);
    call.deadline_us = CK_MIN(call.deadline_us, caskit__monotonic_us(all->client) + timeout_us);
    caskit__execute_many(&call, &add);
    caskit__call_end(&call, CASKIT_OK, NULL);
    own->least += add.reply == CK_DONE;
    own->most += add.reply == CK_DONE || add.reply == CK_LOST;
    all->failures += add.reply != CK_DONE || read.reply != CK_DONE;
    uint64_t seen = 0;
    caskit__parse_uint(caskit__buffer_bytes(&value), &seen);
    caskit__buffer_free(&value);
    return add.reply != CK_MISSING && read.reply != CK_MISSING &&
           (add.reply != CK_DONE || (add.number >= own->least && add.number <= own->most)) &&
           (read.reply != CK_DONE || (seen >= own->least && seen <= own->most));
}

static bool count_patiently(void *context, size_t index) {
    bool sound = true;
    for (int i = 0; i < ROUNDS && sound; i++) {
        sound = add_and_read(context, &counters[index], INT32_MAX);
    }
    return sound;
}

static void many_threads_share_max_connections(void **state) {
    const server *target = &fixture.servers[0];
    crowd all = {.client = test_client(
                     &CASKIT_CLIENT_OPTIONS(.servers = target->address, .max_connections = 2,
                                            .transport = CASKIT_TRANSPORT_PIPELINED),
                     NULL)};
    uint64_t before = server_stat(target, "total_connections");
    set_counters(all.client);
    assert_int_equal(race_threads(THREADS, count_patiently, &all), 0);
    assert_int_equal(all.failures, 0);
    /* Asking is one more. */
    assert_in_range(server_stat(target, "total_connections") - before - 1, 1, 2);
}

/* The patient threads must get every answer, while the hasty ones give up all around them. */
static bool count_through_pauses(void *context, size_t index) {
    crowd *all = context;
    uint64_t seed = index;
    for (int pauses = 0; index == 0 && pauses < 10; pauses++) {
        sleep_ms(15);
        server_pause(all->pausing);
        sleep_ms(15);
        server_resume(all->pausing);
    }
    if (index == 0) {
        all->calm = true;
    }
    bool sound = true;
    own_counter *own = &counters[index];
    while (sound && !all->calm) {
        bool hasty = index % 2 == 0;
        uint64_t before = own->least;
        sound =
            add_and_read(all, own, hasty ? (int64_t)random_between(&seed, 50, 8000) : INT32_MAX);
        sound &= hasty || own->least == before + 1;
    }
    return sound;
}

static void check_time_outs(const char *scheme, const server *target) {
    char address[100];
    snprintf(address, sizeof address, "%s%s", scheme, target->address);
    crowd all = {.pausing = target};
    all.client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = address, .max_connections = 2,
                                                    .transport = CASKIT_TRANSPORT_PIPELINED,
                                                    .tls_ca_file = "ca.pem"),
                             NULL);
    set_counters(all.client);
    assert_int_equal(race_threads(THREADS, count_through_pauses, &all), 0);
    require(all.failures > 0);
    all.failures = 0;
    for (size_t i = 0; i < THREADS; i++) {
        require(add_and_read(&all, &counters[i], INT32_MAX));
    }
    assert_int_equal(all.failures, 0);
}

static void threads_that_time_out_do_not_disturb_the_others(void **state) {
    check_time_outs("", &fixture.servers[0]);
    check_time_outs("tls://", secure_server(WITH_TLS));
}

typedef struct rivals {
    caskit_values *tallies[2];
    caskit_ratelimit *limiters[2];
    caskit_ratelimit_policy *policy;
    _Atomic size_t admitted;
} rivals;

static bool add_and_hit(void *context, size_t index) {
    rivals *all = context;
    bool sound = true;
    for (int i = 0; i < ROUNDS && sound; i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        sound = tally_add(all->tallies[index % 2], "n", NULL) == CASKIT_OK &&
                caskit_ratelimit_hit(all->limiters[index % 2], all->policy, CASKIT_STR("u"), 1,
                                     &decision, NULL) == CASKIT_OK;
        all->admitted += decision.allowed;
    }
    return sound;
}

static void clients_on_different_transports_race_with_exact_results(void **state) {
    rivals *all = shared_memory(sizeof *all);
    assert_ok(caskit_ratelimit_policy_parse(&all->policy, "500/1h", &fixture.error));
    for (size_t i = 0; i < 2; i++) {
        caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.transport = i + 1), NULL);
        all->tallies[i] = tally_open(client, NULL);
        assert_ok(caskit_ratelimit_open(&all->limiters[i], client, "f", NULL, &fixture.error));
    }
    assert_int_equal(race_processes(8, add_and_hit, all), 0);
    assert_int_equal(tally_of("n"), 8 * ROUNDS);
    assert_int_equal(all->admitted, 500);
    caskit_ratelimit_policy_free(all->policy);
    caskit_ratelimit_close(all->limiters[0]);
    caskit_ratelimit_close(all->limiters[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(many_threads_share_max_connections),
        SECURE_TEST(threads_that_time_out_do_not_disturb_the_others),
        TEST(clients_on_different_transports_race_with_exact_results),
    };
    return RUN_TESTS(tests, 3);
}
