/* What core says of a server's losses, against what has really happened to it. */
#include <sim/sim.h>

#include <caskit-private/codec.h>
#include <caskit-private/losses.h>
#include <caskit-private/update.h>

#include <inttypes.h>
#include <string.h>

enum {
    ASKER_COUNT = 2,
    QUESTIONS = 30,
    SPAN_MS = 3000,
};

static const ck_kind item_kind = {.name = "item", .format = 1};

typedef struct story {
    caskit_client *clients[ASKER_COUNT];
    int64_t lost_at_us;
    int64_t lost_before_add_at_us[ASKER_COUNT];
    ck_key keys[ASKER_COUNT];
} story;

static void note_change(void *context, const sim_change *change) {
    story *all = context;
    if (change->lost && strstr(change->key, ":item:")) {
        all->lost_at_us = sim_now_us();
    }
    for (size_t i = 0; i < ASKER_COUNT; i++) {
        if (change->after.data && strcmp(change->key, all->keys[i].text) == 0) {
            all->lost_before_add_at_us[i] = all->lost_at_us;
        }
    }
}

static caskit_status write_zero(void *context, ck_step *step, caskit_error *error) {
    caskit__pack_uint(step->out, 0);
    caskit__step_write(step, 0);
    return CASKIT_OK;
}

static ck_intact add_and_ask(story *all, size_t index) {
    ck_key *key = &all->keys[index];
    sim_ok(caskit__key_family(key, all->clients[index], &item_kind, CASKIT_STR("new"), NULL));
    caskit__key_add_number(key, sim_random(1, UINT64_MAX - 1));
    all->lost_before_add_at_us[index] = 0;
    ck_loss_probe probe = {.query = {.span_ms = SPAN_MS, .least_size = 30, .most_size = 120}};
    ck_update update = {.kind = &item_kind,
                        .step = write_zero,
                        .repeatable = true,
                        .likely_missing = true,
                        .probe = &probe};
    ck_call call;
    caskit__call_begin(&call, all->clients[index]);
    caskit_status status = caskit__update(&call, key, &update);
    if (status == CASKIT_OK && !probe.is_answered) {
        probe.intact = caskit__intact(&call, &probe.query);
    }
    caskit__call_end(&call, status, NULL);
    return status == CASKIT_OK ? probe.intact : (ck_intact){0};
}

static void keep_asking(void *context, size_t index) {
    story *all = context;
    for (int i = 0; i < QUESTIONS; i++) {
        uint64_t for_ms = add_and_ask(all, index).for_ms;
        int64_t calm_us = sim_now_us() - all->lost_before_add_at_us[index];
        sim_check((int64_t)for_ms * 1000 <= calm_us,
                  "it vouched for %" PRIu64 " ms, %" PRId64 " us after a loss", for_ms, calm_us);
        sim_check(for_ms >= SPAN_MS || sim_enabled(SIM_ALL), "it did not vouch, with no fault");
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(10) ? 3000000 : 20000));
    }
}

/* After a pause, a server dates a flush by its old clock. */
SIM_SCENARIO(a_server_never_vouches_for_a_loss, .faults = SIM_ALL & ~SIM_SERVER_PAUSE,
             .max_skew_ms = 3600000) {
    story *all = sim_alloc(sizeof *all);
    sim_watch(note_change, all);
    for (size_t i = 0; i < ASKER_COUNT; i++) {
        all->clients[i] = sim_client(&CASKIT_CLIENT_OPTIONS(.servers = "/sim/0"));
        sim_spawn(all->clients[i], keep_asking, all, i);
    }
    sim_run();
    all->clients[0] = sim_client(&CASKIT_CLIENT_OPTIONS(.servers = "/sim/0"));
    /* The note is written once a second at most. */
    sim_sleep_us(2000000);
    add_and_ask(all, 0);
    sim_sleep_us(INT64_C(1000) * (SPAN_MS + 4000));
    sim_check(add_and_ask(all, 0).for_ms >= SPAN_MS,
              "a server that has calmed down does not vouch");
}
