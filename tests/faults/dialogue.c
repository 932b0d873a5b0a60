#include "dialogue.h"

#include "wire.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

enum {
    OLD_NAMES = 2,
    NEW_NAME = 2,
    NUMBER = 3,
    SUBJECT_COUNT = 4,
    NUMBER_STEP = 100,
};

static const caskit_bytes names[] = {{"a", 1}, {"b", 1}, {"new", 3}};
static const ck_key number_key = WIRE_KEY("number");

typedef struct dialogue {
    caskit_client *client;
    caskit_values *values;
    int64_t timeout_us;
    int64_t last_call_us;
    uint64_t sure[SUBJECT_COUNT];
    uint64_t doubted[SUBJECT_COUNT];
    dialogue_outcome outcome;
} dialogue;

static void end_call(dialogue *talk, caskit_status status) {
    int64_t overrun_us = monotonic_us() - talk->last_call_us - talk->timeout_us;
    talk->outcome.worst_overrun_us = CK_MAX(talk->outcome.worst_overrun_us, overrun_us);
    talk->outcome.failures += status != CASKIT_OK;
    if (status != CASKIT_OK) {
        assert_contains(fixture.error.message, "127.0.0.1:");
        require(status == CASKIT_UNAVAILABLE || status == CASKIT_OUTCOME_UNKNOWN ||
                status == CASKIT_SERVER_FULL || status == CASKIT_OVER_LIMIT ||
                status == CASKIT_CONTENTION);
    }
    talk->last_call_us = monotonic_us();
}

static void tally(dialogue *talk, size_t subject, caskit_status status) {
    talk->sure[subject] += status == CASKIT_OK;
    talk->doubted[subject] += status == CASKIT_OUTCOME_UNKNOWN;
    talk->outcome.unsettled += status == CASKIT_OUTCOME_UNKNOWN && subject < OLD_NAMES;
}

/* `exists` is non-NULL for a value that was there before the dialogue. */
static caskit_status write_x(void *exists, const caskit_value *current, caskit_change *change) {
    require(!exists || (current->version > 0 && current->bytes.size == 1));
    caskit_change_write(change, CASKIT_STR("x"), 0);
    return CASKIT_OK;
}

static caskit_status keep(void *context, const caskit_value *current, caskit_change *change) {
    return CASKIT_OK;
}

static void update(dialogue *talk, size_t name) {
    caskit_status status = caskit_update(talk->values, names[name], write_x,
                                         name < OLD_NAMES ? talk : NULL, NULL, &fixture.error);
    end_call(talk, status);
    tally(talk, name, status);
}

static void update_batch(dialogue *talk) {
    caskit_status statuses[OLD_NAMES];
    end_call(talk, caskit_update_many(talk->values, names, OLD_NAMES, write_x, talk, statuses,
                                      &fixture.error));
    for (size_t i = 0; i < OLD_NAMES; i++) {
        tally(talk, i, statuses[i]);
    }
}

static void count_and_touch(dialogue *talk) {
    ck_answer answer;
    ck_command command = {.verb = CK_INCR, .key = &number_key, .delta = NUMBER_STEP};
    caskit_status status = wire_execute(talk->client, command, &answer);
    /* memcached says CLIENT_ERROR for a value that is no number, and nothing is applied. */
    if (status == CASKIT_OK && answer.reply == CK_NOT_NUMERIC) {
        talk->outcome.failures++;
    } else {
        require(status != CASKIT_OK || (answer.reply == CK_DONE && answer.number == NUMBER_STEP));
        tally(talk, NUMBER, status);
    }
    end_call(talk, status);
    command.verb = CK_TOUCH;
    status = wire_execute(talk->client, command, &answer);
    require(status != CASKIT_OK || answer.reply == CK_DONE);
    end_call(talk, status);
}

/* A short group, whose last line is this one. */
static void ask_stats(dialogue *talk) {
    wire_stat stat = {.name = "sizes_status"};
    caskit_status status = wire_stats(talk->client, "sizes", &stat);
    require(status != CASKIT_OK || strcmp(stat.value, "disabled") == 0);
    end_call(talk, status);
}

static caskit_values *open_values(caskit_client *client, bool survives_flushes) {
    caskit_values *values;
    caskit_values_options options = CASKIT_VALUES_OPTIONS(.repeat_after_loss = survives_flushes);
    assert_ok(caskit_values_open(&values, client, "f", &options, &fixture.error));
    return values;
}

static void lay_table(caskit_values *direct) {
    caskit_status statuses[OLD_NAMES];
    server_flush(&fixture.servers[0]);
    server_set(&fixture.servers[0], number_key.text, "0", 1);
    assert_ok(
        caskit_update_many(direct, names, OLD_NAMES, write_x, NULL, statuses, &fixture.error));
}

static void check_server(const dialogue *talk, caskit_values *direct) {
    uint64_t applied[SUBJECT_COUNT];
    for (size_t i = 0; i < COUNT(names); i++) {
        caskit_update_result result = CASKIT_UPDATE_RESULT();
        assert_ok(caskit_update(direct, names[i], keep, NULL, &result, &fixture.error));
        applied[i] = result.version - (i < OLD_NAMES);
    }
    size_t size;
    char *number = server_get(&fixture.servers[0], number_key.text, &size);
    require(number);
    applied[NUMBER] = strtoull(number, NULL, 10) / NUMBER_STEP;
    free(number);
    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        assert_in_range(applied[i], talk->sure[i], talk->sure[i] + talk->doubted[i]);
    }
}

dialogue_outcome dialogue_run(relay_fault fault, uint64_t timeout_ms) {
    static relay between; /* Its thread outlives a failed test. */
    caskit_values *direct = open_values(fixture.client, true);
    lay_table(direct);
    relay_start(&between, &fixture.servers[0], fault);
    dialogue talk = {.timeout_us = (int64_t)timeout_ms * 1000};
    caskit_client_options options =
        CASKIT_CLIENT_OPTIONS(.servers = between.address, .timeout_ms = timeout_ms,
                              .transport = test_transport());
    /* So that the first message is the dialogue's own. */
    options.skip_list_check = 1;
    assert_ok(caskit_client_new(&talk.client, &options, &fixture.error));
    talk.values = open_values(talk.client, false);
    talk.last_call_us = monotonic_us();

    update(&talk, 0); /* gets, cas */
    update(&talk, NEW_NAME);
    update(&talk, NEW_NAME); /* gets, then a cas and its read-back */
    update_batch(&talk);
    count_and_touch(&talk);
    ask_stats(&talk);

    caskit_values_close(talk.values);
    caskit_client_free(talk.client);
    relay_stop(&between);
    check_server(&talk, direct);
    caskit_values_close(direct);
    talk.outcome.spoiled_size = between.spoiled_size;
    return talk.outcome;
}
