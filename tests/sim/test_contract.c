/* One contract, which the simulated store and real memcached must both meet. */
#include "world.h"

#include <faults/wire.h>

#include <caskit-private/checks.h>
#include <caskit-private/key_dump.h>

static bool simulated;
static caskit_client *client;

static void pass_seconds(int64_t seconds) {
    simulated ? sim_sleep_us(seconds * 1000000) : sleep_ms(seconds * 1000);
}

static void restart(void) {
    simulated ? sim_restart_servers() : server_restart(&fixture.servers[0]);
}

static ck_reply reply_to(ck_command command) {
    ck_answer answer;
    assert_ok(wire_execute(client, command, &answer));
    return answer.reply;
}

static ck_reply add(const ck_key *key, const char *text, uint32_t ttl_s) {
    return reply_to(
        (ck_command){CK_ADD, key, caskit_str(text), .ttl_ms = ttl_s * 1000, .plain_ttl = true});
}

static ck_reply swap(const ck_key *key, const char *text, ck_token token) {
    return reply_to((ck_command){CK_CAS, key, caskit_str(text), .token = token});
}

/* `text` is NULL for a miss. */
static ck_item expect(const ck_key *key, const char *text) {
    ck_item item = {.key = key};
    assert_ok(wire_read(client, &item, 1));
    assert_int_equal(item.found, text != NULL);
    require(!text || caskit__bytes_equal(caskit__buffer_bytes(&item.value), caskit_str(text)));
    caskit__buffer_free(&item.value);
    return item;
}

static const ck_key a = WIRE_KEY("a"), b = WIRE_KEY("b"), c = WIRE_KEY("c");

static void add_and_cas_have_one_winner(void) {
    expect(&a, NULL);
    assert_int_equal(reply_to((ck_command){CK_ADD, &a, CASKIT_STR("one"), .flags = 7}), CK_DONE);
    assert_int_equal(add(&a, "two", 0), CK_EXISTS);
    ck_item first = expect(&a, "one");
    assert_int_equal(first.flags, 7);
    assert_int_equal(swap(&a, "one", first.token), CK_DONE);
    assert_int_equal(swap(&a, "three", first.token), CK_EXISTS);
    assert_int_equal(expect(&a, "one").flags, 0);

    assert_int_equal(reply_to((ck_command){.verb = CK_DELETE, .key = &a}), CK_DONE);
    assert_int_equal(reply_to((ck_command){.verb = CK_DELETE, .key = &a}), CK_MISSING);
    assert_int_equal(swap(&a, "four", first.token), CK_MISSING);
    assert_int_equal(add(&a, "", 0), CK_DONE);
    assert_int_equal(swap(&a, "five", first.token), CK_EXISTS);
    expect(&a, "");
}

static void a_read_of_many_keys_tells_each_apart(void) {
    assert_int_equal(add(&a, "1", 0), CK_DONE);
    assert_int_equal(add(&c, "333", 0), CK_DONE);
    ck_item items[] = {{.key = &c}, {.key = &b}, {.key = &a}, {.key = &c}};
    static const size_t sizes[] = {3, 0, 1, 3};
    assert_ok(wire_read(client, items, COUNT(items)));
    for (size_t i = 0; i < COUNT(items); i++) {
        assert_int_equal(items[i].found, sizes[i] > 0);
        assert_int_equal(items[i].value.size, sizes[i]);
        caskit__buffer_free(&items[i].value);
    }
}

static uint64_t count(ck_verb verb, uint64_t delta) {
    ck_answer answer;
    assert_ok(wire_execute(client, (ck_command){.verb = verb, .key = &a, .delta = delta}, &answer));
    assert_int_equal(answer.reply, CK_DONE);
    return answer.number;
}

static void numbers_take_64_bits_stop_at_zero_and_are_padded(void) {
    assert_int_equal(reply_to((ck_command){.verb = CK_INCR, .key = &a}), CK_MISSING);
    assert_int_equal(reply_to((ck_command){CK_ADD, &a, CASKIT_STR("99"), .flags = 5}), CK_DONE);
    ck_token token = expect(&a, "99").token;
    assert_int_equal(count(CK_INCR, 1), 100);
    assert_int_equal(swap(&a, "0", token), CK_EXISTS);
    assert_int_equal(count(CK_DECR, 95), 5);
    assert_int_equal(expect(&a, "5  ").flags, 5);
    assert_int_equal(count(CK_DECR, 6), 0);
    assert_int_equal(count(CK_INCR, UINT64_C(1) << 62), UINT64_C(1) << 62);
    assert_int_equal(add(&b, "placeholder", 0), CK_DONE);
    assert_int_equal(reply_to((ck_command){.verb = CK_INCR, .key = &b}), CK_NOT_NUMERIC);
    expect(&b, "placeholder");
}

static void ttls_are_set_by_cas_and_touch_and_kept_by_incr(void) {
    static const ck_key month = WIRE_KEY("month"), date = WIRE_KEY("date");
    assert_int_equal(reply_to((ck_command){.verb = CK_TOUCH, .key = &a}), CK_MISSING);
    assert_int_equal(add(&month, "kept", 2592000), CK_DONE);
    assert_int_equal(add(&date, "gone at once", 2592001), CK_DONE);
    expect(&date, NULL);

    assert_int_equal(add(&a, "1", 600), CK_DONE);
    assert_int_equal(count(CK_INCR, 9), 10);
    ck_token token = expect(&a, "10").token;
    assert_int_equal(
        reply_to((ck_command){.verb = CK_TOUCH, .key = &a, .ttl_ms = 3000, .plain_ttl = true}),
        CK_DONE);
    assert_int_equal(expect(&a, "10").token.cas, token.cas);
    assert_int_equal(count(CK_INCR, 90), 100);
    assert_int_equal(add(&b, "brief", 3), CK_DONE);
    assert_int_equal(swap(&b, "lasting", expect(&b, "brief").token), CK_DONE);
    pass_seconds(5);
    expect(&a, NULL);
    assert_int_equal(swap(&a, "late", token), CK_MISSING);
    expect(&b, "lasting");
    expect(&month, "kept");
}

static void append_keeps_the_flags_and_changes_the_token(void) {
    ck_command append = {CK_APPEND, &a, .value = CASKIT_STR("tail")};
    assert_int_equal(reply_to(append), CK_MISSING);
    assert_int_equal(reply_to((ck_command){CK_ADD, &a, CASKIT_STR("head"), .flags = 3}), CK_DONE);
    ck_token token = expect(&a, "head").token;
    assert_int_equal(reply_to(append), CK_DONE);
    assert_int_equal(swap(&a, "lost", token), CK_EXISTS);
    assert_int_equal(expect(&a, "headtail").flags, 3);
}

static void a_restart_breaks_connections_and_tokens_begin_again(void) {
    restart();
    assert_int_equal(add(&a, "old", 0), CK_DONE);
    ck_token old = expect(&a, "old").token;
    restart();
    expect(&a, NULL);
    assert_int_equal(add(&a, "new", 0), CK_DONE);
    assert_int_equal(expect(&a, "new").token.cas, old.cas);
    assert_int_equal(swap(&a, "stale", old), CK_STALE_TOKEN);
    expect(&a, "new");
}

static void a_write_that_is_too_big_keeps_the_value(void) {
    static const char huge[1 << 20];
    assert_int_equal(add(&a, "small", 0), CK_DONE);
    ck_command write = {CK_CAS, &a, {huge, sizeof huge}, .token = expect(&a, "small").token};
    ck_answer answer;
    assert_status(wire_execute(client, write, &answer), CASKIT_OVER_LIMIT);
    expect(&a, "small");
}

static void stats_give_the_memory_and_the_settings(void) {
    static const char *const lines[][3] = {
        {NULL, "limit_maxbytes", "268435456"},    {"settings", "maxbytes", "268435456"},
        {"settings", "item_size_max", "1048576"}, {"settings", "cas_enabled", "yes"},
        {"settings", "evictions", "on"},          {"settings", "growth_factor", "1.25"},
        {"settings", "chunk_size", "48"},         {"settings", "flush_enabled", "yes"},
        {"settings", "temp_lru", "no"},
    };
    for (size_t i = 0; i < COUNT(lines); i++) {
        wire_stat stat = {.name = lines[i][1]};
        assert_ok(wire_stats(client, lines[i][0], &stat));
        assert_string_equal(stat.value, lines[i][2]);
    }
}

typedef struct listing {
    size_t count;
    ck_dumped_key last;
} listing;

static void note_key(void *context, const ck_dumped_key *dumped) {
    listing *all = context;
    all->count++;
    all->last = *dumped;
}

/* Lists the first server, with `a` as the known key. */
static listing list_keys(ck_key_dump *dump) {
    static const ck_key root = WIRE_KEY("ck:");
    listing all = {0};
    *dump = (ck_key_dump){.prefix = &root, .known_key = &a, .on_key = note_key, .context = &all};
    ck_call call;
    caskit__call_begin(&call, client);
    assert_ok(caskit__call_end(&call, caskit__dump_keys(&call, dump), &fixture.error));
    dump->context = NULL;
    return all;
}

static void a_dump_gives_each_live_key_with_its_token_and_expiry(void) {
    static const ck_key odd = WIRE_KEY("ck::%3a=+~#"), gone = WIRE_KEY("ck::gone");
    /* All keys must be on the one server. */
    client = simulated ? wire_skip_notes(sim_client(&CASKIT_CLIENT_OPTIONS(.servers = "/sim/0")))
                       : client;
    assert_int_equal(add(&a, "witness", 0), CK_DONE);
    assert_int_equal(add(&gone, "expired", 2592001), CK_DONE);
    assert_int_equal(add(&odd, "value", 600), CK_DONE);
    ck_key_dump dump;
    listing found = list_keys(&dump);
    assert_int_equal(found.count, 1);
    assert_string_equal(found.last.key.text, odd.text);
    assert_int_equal(found.last.token, expect(&odd, "value").token.cas);
    assert_in_range(found.last.expires_s - dump.server_s, 590, 600);
    assert_in_range(found.last.size, odd.size + 5 + 48, odd.size + 5 + 64);

    assert_int_equal(swap(&odd, "lasting", expect(&odd, "value").token), CK_DONE);
    found = list_keys(&dump);
    assert_int_equal(found.last.token, expect(&odd, "lasting").token.cas);
    assert_int_equal(found.last.expires_s, 0);
}

static void (*clause)(void);

static void run_simulated(void) {
    client = wire_skip_notes(sim_client(NULL));
    clause();
}

static void hold_both_to_it(void **state) {
    clause = *(void (**)(void)) * state;
    simulated = false;
    client = wire_skip_notes(fixture.client);
    clause();
    simulated = true;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        world_run(&(sim_scenario){.run = run_simulated}, seed, false);
    }
}

#define CLAUSE(function)                                                                           \
    {                                                                                              \
#function, hold_both_to_it, fixture_set_up, fixture_tear_down, &(void (*)(void)) {         \
            function                                                                               \
        }                                                                                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        CLAUSE(add_and_cas_have_one_winner),
        CLAUSE(a_read_of_many_keys_tells_each_apart),
        CLAUSE(numbers_take_64_bits_stop_at_zero_and_are_padded),
        CLAUSE(ttls_are_set_by_cas_and_touch_and_kept_by_incr),
        CLAUSE(append_keeps_the_flags_and_changes_the_token),
        CLAUSE(a_restart_breaks_connections_and_tokens_begin_again),
        CLAUSE(a_write_that_is_too_big_keeps_the_value),
        CLAUSE(stats_give_the_memory_and_the_settings),
        CLAUSE(a_dump_gives_each_live_key_with_its_token_and_expiry),
    };
    return RUN_TESTS(tests, 1);
}
