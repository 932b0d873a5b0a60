/* The real transport and parser, with a conversation split and cut at each of its bytes. */
#include "world.h"

#include <faults/wire.h>

#include <caskit-private/checks.h>

#include <string.h>

static const ck_key text_key = WIRE_KEY("text"), number_key = WIRE_KEY("number");
static const ck_key new_key = WIRE_KEY("new"), absent_key = WIRE_KEY("absent");
/* Would pass for replies, if the parser lost its place. */
static const caskit_bytes tricky = {"\r\nEND\r\nSTORED\r\n", 15};

typedef struct expectation {
    ck_command command;
    ck_reply reply;
    uint64_t number;
    const char *value;
} expectation;

static sim_spoiler spoiler;
static bool spoiled;

static void lay_table(void) {
    caskit_client *client = sim_client(NULL);
    ck_answer answer;
    sim_ok(wire_execute(client, (ck_command){CK_ADD, &text_key, tricky, .flags = 9}, &answer));
    sim_ok(wire_execute(client, (ck_command){CK_ADD, &number_key, .value = {"40", 2}}, &answer));
}

static void check_reply(const ck_request *request, const expectation *wanted) {
    bool failed = request->reply == CK_LOST || request->reply == CK_UNSENT;
    sim_check(request->reply == wanted->reply || (spoiler.cuts && failed), "%s got the reply %d",
              request->command.key->text, request->reply);
    sim_check(failed || wanted->number == 0 || request->number == wanted->number,
              "a wrong number passed");
    sim_check(
        failed || !wanted->value ||
            caskit__bytes_equal(caskit__buffer_bytes(request->into), caskit_str(wanted->value)),
        "a wrong value passed");
}

static void check_count(const ck_request *increment) {
    ck_item item = {.key = &number_key};
    sim_ok(wire_read(sim_client(NULL), &item, 1));
    bool applied = caskit__bytes_equal(caskit__buffer_bytes(&item.value), CASKIT_STR("42"));
    sim_check(applied || caskit__bytes_equal(caskit__buffer_bytes(&item.value), CASKIT_STR("40")),
              "the add was applied twice");
    sim_check(increment->reply == CK_LOST || applied == (increment->reply == CK_DONE),
              "the add's outcome was misreported");
    caskit__buffer_free(&item.value);
}

static void converse(void) {
    const expectation script[] = {
        {{CK_INCR, &number_key, .delta = 2}, CK_DONE, .number = 42},
        {{CK_INCR, &text_key, .delta = 1}, .reply = CK_NOT_NUMERIC},
        {{CK_ADD, &text_key, .value = tricky}, .reply = CK_EXISTS},
        {{.verb = CK_GETS, &absent_key}, .reply = CK_MISSING},
        {{.verb = CK_GETS, &text_key}, CK_DONE, .value = tricky.data},
        {{.verb = CK_GETS, &absent_key}, .reply = CK_MISSING},
        {{CK_ADD, &new_key, .value = tricky}, .reply = CK_DONE},
        {{.verb = CK_TOUCH, &text_key}, .reply = CK_DONE},
        {{.verb = CK_DELETE, &absent_key}, .reply = CK_MISSING},
    };
    ck_request requests[COUNT(script)];
    ck_buffer values[COUNT(script)] = {0};
    for (size_t i = 0; i < COUNT(script); i++) {
        requests[i] = (ck_request){.next = i + 1 < COUNT(script) ? &requests[i + 1] : NULL,
                                   .command = script[i].command,
                                   .into = &values[i]};
    }
    lay_table();
    network_spoil(spoiler);
    ck_call call;
    caskit__call_begin(&call, sim_client(NULL));
    caskit__execute_many(&call, requests);
    caskit__call_end(&call, CASKIT_OK, NULL);
    spoiled = network_has_spoiled();
    network_spoil((sim_spoiler){.position = UINT64_MAX});
    sim_run_calmly();
    for (size_t i = 0; i < COUNT(script); i++) {
        check_reply(&requests[i], &script[i]);
        caskit__buffer_free(&values[i]);
    }
    check_count(&requests[0]);
}

/* One process spoils requests, and one replies. The seeds differ in the number of servers, and in
 * where else the bytes are split. */
static bool spoil_each_byte(void *cuts, size_t in_reply) {
    uint64_t longest = 0;
    for (uint64_t seed = 1; seed <= 8; seed++) {
        spoiler = (sim_spoiler){.in_reply = in_reply, .cuts = *(bool *)cuts};
        do {
            world_run(&(sim_scenario){.run = converse}, seed, false);
            spoiler.position++;
        } while (spoiled);
        longest = CK_MAX(longest, spoiler.position);
    }
    return longest >= 140 && longest <= 400;
}

static void a_split_at_any_byte_changes_no_reply(void **state) {
    assert_int_equal(race_processes(2, spoil_each_byte, &(bool){false}), 0);
}

static void a_cut_at_any_byte_gives_no_wrong_reply(void **state) {
    assert_int_equal(race_processes(2, spoil_each_byte, &(bool){true}), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_split_at_any_byte_changes_no_reply),
        TEST(a_cut_at_any_byte_gives_no_wrong_reply),
    };
    return RUN_TESTS(tests, 0);
}
