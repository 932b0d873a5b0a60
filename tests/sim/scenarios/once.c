/* Consumers that all get the same events. */
#include <sim/sim.h>

#include <caskit/once.h>

enum {
    CONSUMER_COUNT = 3,
    EVENT_COUNT = 6,
    ROUNDS = 8,
};

static const char *const names[EVENT_COUNT] = {"a", "b", "c", "d", "e", "f"};

typedef struct story {
    caskit_once *once[CONSUMER_COUNT];
    bool is_handled[EVENT_COUNT];
    uint64_t unwarned[EVENT_COUNT]; /* Claims that said "yours", and were not given back. */
} story;

static void work_on(story *all, caskit_once *once, size_t event, caskit_once_answer answer,
                    uint64_t ticket) {
    caskit_bytes key = CASKIT_STR(names[event]);
    sim_check(answer != CASKIT_ONCE_DONE || all->is_handled[event], "an event was skipped");
    sim_check(answer != CASKIT_ONCE_MAYBE_DONE || sim_enabled(SIM_ALL), "a warning with no fault");
    if (answer != CASKIT_ONCE_YOURS && answer != CASKIT_ONCE_MAYBE_DONE) {
        return;
    }
    if (sim_one_in(4)) {
        caskit_once_give_back(once, key, ticket, 0, NULL);
        return;
    }
    sim_check(answer != CASKIT_ONCE_YOURS || all->unwarned[event]++ == 0,
              "an event was repeated with no warning");
    all->is_handled[event] = true;
    if (sim_one_in(4)) {
        caskit_once_renew(once, key, ticket, NULL);
    }
    caskit_once_done(once, key, NULL);
}

static void consume(void *context, size_t index) {
    story *all = context;
    for (int round = 0; round < ROUNDS; round++) {
        size_t count = sim_one_in(2) ? 1 : 3;
        size_t events[3];
        caskit_bytes keys[3];
        caskit_once_answer answers[3];
        uint64_t ticket;
        for (size_t i = 0; i < count; i++) {
            events[i] = sim_random(0, EVENT_COUNT - 1);
            keys[i] = CASKIT_STR(names[events[i]]);
        }
        caskit_once_claim_many(all->once[index], keys, count, answers, &ticket, NULL);
        for (size_t i = 0; i < count; i++) {
            work_on(all, all->once[index], events[i], answers[i], ticket);
        }
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(8) ? 3000000 : 10000));
    }
}

SIM_SCENARIO(an_event_is_repeated_only_with_a_warning, .faults = SIM_ALL, .max_skew_ms = 60000) {
    story *all = sim_alloc(sizeof *all);
    for (size_t i = 0; i < CONSUMER_COUNT; i++) {
        caskit_client *client = sim_client(NULL);
        sim_ok(caskit_once_open(&all->once[i], client, "events",
                                &CASKIT_ONCE_OPTIONS(.lease_ms = 2000), NULL));
        sim_spawn(client, consume, all, i);
    }
    sim_run();
    for (size_t i = 0; i < CONSUMER_COUNT; i++) {
        caskit_once_close(all->once[i]);
    }
}
