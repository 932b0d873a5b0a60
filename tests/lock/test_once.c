#include <harness/shell.h>

#include <caskit/once.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEY CASKIT_STR("k")
#define ONCE "caskit once jobs k --timeout 20s "

enum {
    LEASE_MS = 1000,
    MANY = 2500,
    CONSUMERS = 4,
    BATCH = 50,
};

/* It is never flushed, and so can vouch. */
static server settled;
static caskit_once *once;
static uint64_t ticket;

static void open_once(const char *name, uint64_t keep_ms, test_clock *clock) {
    while (server_stat(&settled, "uptime") < keep_ms / 1000 + 3) {
        sleep_ms(50);
    }
    caskit_once_close(once);
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = settled.address), clock);
    assert_ok(caskit_once_open(&once, client, name,
                               &CASKIT_ONCE_OPTIONS(.keep_ms = keep_ms, .lease_ms = LEASE_MS),
                               &fixture.error));
}

static caskit_once_answer claim(void) {
    caskit_once_answer answer;
    uint64_t given;
    assert_ok(caskit_once_claim(once, KEY, &answer, &given, &fixture.error));
    ticket = answer == CASKIT_ONCE_YOURS || answer == CASKIT_ONCE_MAYBE_DONE ? given : ticket;
    return answer;
}

static void the_command_runs_until_it_has_succeeded(void **state) {
    assert_prints(shell(ONCE "-- sh -c 'exit 7'"), 7, "");
    assert_warns(shell(ONCE "-- " ONCE "-- touch ran"), 75, "another is at it");
    const shell_result *result = shell(ONCE "--for 1h -- printenv CASKIT_MAYBE_DONE");
    assert_prints(result, 0, "1\n");
    assert_warns(result, 0, "may have been done before");
    assert_prints(shell(ONCE "-- touch ran 2>&1; ls"), 0, "");
    assert_prints(shell("caskit once jobs other -- echo ran"), 0, "ran\n");
    assert_prints(shell("caskit once -- -a -b -- echo ran"), 0, "ran\n");
    assert_warns(shell("caskit once jobs k touch ran"), 2, "put '--'");
    assert_warns(shell("caskit once jobs '' -- touch ran"), 2, "the key is empty");
    assert_warns(shell(ONCE "--for 30d -- touch ran"), 2, "29 days");
}

static void the_event_worker_drops_nothing_in_a_crash(void **state) {
    assert_prints(shell("printf '1\\n2\\n1\\n' | event_worker $CASKIT_SERVERS"), 0,
                  "processed 1\nprocessed 2\n");
    /* With no room for output, a signal kills it in the midst of processing event 3. */
    assert_prints(shell("(ulimit -c 0 -f 0; seq 4 | event_worker $CASKIT_SERVERS >lost) 2>&1 | cat "
                        ">/dev/null; kill -l $?"),
                  0, "XFSZ\n");
    assert_prints(shell("for i in 1 2; do seq 4 | event_worker $CASKIT_SERVERS & done | sort"), 0,
                  "processed 3\nprocessed 4\n");
}

static void a_key_is_yours_then_busy_then_done(void **state) {
    open_once("plain", 1000, NULL);
    assert_int_equal(claim(), CASKIT_ONCE_YOURS);
    assert_int_equal(claim(), CASKIT_ONCE_BUSY);
    assert_ok(caskit_once_give_back(once, KEY, ticket + 1, 0, &fixture.error));
    assert_int_equal(claim(), CASKIT_ONCE_BUSY);
    assert_ok(caskit_once_give_back(once, KEY, ticket, 0, &fixture.error));
    assert_int_equal(claim(), CASKIT_ONCE_YOURS);
    assert_ok(caskit_once_done(once, KEY, &fixture.error));
    assert_ok(caskit_once_give_back(once, KEY, ticket, 0, &fixture.error));
    assert_int_equal(claim(), CASKIT_ONCE_DONE);
    assert_in_range(server_ttl(&settled, "ck::once:plain:k"), 1, 4);
}

static void a_claim_that_lapses_is_never_forgotten(void **state) {
    test_clock clock = TEST_CLOCK();
    open_once("lapsing", 1000, &clock);
    assert_int_equal(claim(), CASKIT_ONCE_YOURS);
    uint64_t first = ticket;
    test_clock_advance_ms(&clock, LEASE_MS - 1);
    assert_ok(caskit_once_renew(once, KEY, first, &fixture.error));
    test_clock_advance_ms(&clock, LEASE_MS - 1);
    assert_int_equal(claim(), CASKIT_ONCE_BUSY);
    test_clock_advance_ms(&clock, 1);
    assert_int_equal(claim(), CASKIT_ONCE_MAYBE_DONE);
    assert_status(caskit_once_renew(once, KEY, first, &fixture.error), CASKIT_STATE_LOST);
    assert_ok(caskit_once_give_back(once, KEY, ticket, 0, &fixture.error));
    assert_int_equal(claim(), CASKIT_ONCE_MAYBE_DONE);
}

static void a_batch_gives_each_key_to_its_first_mention(void **state) {
    static char texts[MANY][8];
    static caskit_bytes keys[MANY];
    static caskit_once_answer answers[MANY];
    for (size_t i = 0; i < MANY; i++) {
        snprintf(texts[i], sizeof texts[i], "%zu", i % 700);
        keys[i] = CASKIT_STR(texts[i]);
    }
    open_once("batch", 1000, &TEST_CLOCK());
    assert_ok(caskit_once_claim_many(once, keys, MANY, answers, &ticket, &fixture.error));
    for (size_t i = 0; i < MANY; i++) {
        assert_int_equal(answers[i], i < 700 ? CASKIT_ONCE_YOURS : CASKIT_ONCE_BUSY);
    }
    assert_ok(caskit_once_renew_many(once, keys, MANY, ticket, &fixture.error));
    assert_ok(caskit_once_done_many(once, keys, 100, &fixture.error));
    assert_ok(caskit_once_give_back_many(once, keys + 100, 100, ticket, 1, &fixture.error));
    assert_ok(caskit_once_give_back_many(once, keys, MANY, ticket, 0, &fixture.error));
    assert_ok(caskit_once_claim_many(once, keys, 700, answers, NULL, &fixture.error));
    for (size_t i = 0; i < 700; i++) {
        assert_int_equal(answers[i], i < 100   ? CASKIT_ONCE_DONE
                                     : i < 200 ? CASKIT_ONCE_MAYBE_DONE
                                               : CASKIT_ONCE_YOURS);
    }
}

static void an_event_costs_under_a_kilobyte(void **state) {
    open_once("cost", 1000, NULL);
    uint64_t bytes = 0;
    /* On a new version of memcached, the client's marker serves from the next second. */
    int64_t until_us = monotonic_us() + 1200000;
    for (int i = 0, measured = 0; measured < 500; i++) {
        if (monotonic_us() >= until_us && measured++ == 0) {
            bytes = server_stat(&settled, "bytes_read") + server_stat(&settled, "bytes_written");
        }
        char key[16];
        snprintf(key, sizeof key, "event-%d", i);
        caskit_once_answer answer;
        assert_ok(caskit_once_claim(once, CASKIT_STR(key), &answer, NULL, &fixture.error));
        assert_int_equal(answer, CASKIT_ONCE_YOURS);
        assert_ok(caskit_once_done(once, CASKIT_STR(key), &fixture.error));
        sleep_ms(measured == 0);
    }
    bytes = server_stat(&settled, "bytes_read") + server_stat(&settled, "bytes_written") - bytes;
    print_message("%d bytes an event\n", (int)(bytes / 500));
    require(bytes / 500 < by_transport(1000, 8000));
}

static void bad_input_is_refused_and_a_foreign_value_is_left(void **state) {
    open_once("bad", 1000, NULL);
    caskit_once_answer answers[2];
    caskit_error *error = &fixture.error;
    const caskit_status invalid = CASKIT_INVALID_ARGUMENT;
    caskit_bytes keys[] = {KEY, CASKIT_STR(NULL)};
    assert_fails(caskit_once_claim_many(once, keys, 2, answers, NULL, error), invalid,
                 "key is NULL");
    assert_fails(caskit_once_claim(NULL, KEY, answers, NULL, error), invalid, "handle is NULL");
    assert_fails(caskit_once_renew(once, KEY, 0, error), invalid, "ticket");
    assert_int_equal(server_ttl(&settled, "ck::once:bad:k"), -2);
    server_set(&settled, "ck::once:bad:k", "x", 1);
    keys[1] = CASKIT_STR("other");
    assert_status(caskit_once_claim_many(once, keys, 2, answers, NULL, error),
                  CASKIT_CORRUPT_VALUE);
    assert_int_equal(answers[0], CASKIT_ONCE_UNKNOWN);
    assert_int_equal(answers[1], CASKIT_ONCE_YOURS);
}

/* The queue delivers each batch to every consumer, until one has seen all of it done. */
typedef struct event_queue {
    size_t count;
    int64_t keep_us;
    _Atomic uint64_t unwarned_repeats, repeats, warnings;
    struct {
        _Atomic int64_t handled_at_us;
        _Atomic bool is_batch_done; /* In the first event of a batch. */
    } events[];
} event_queue;

static void handle(event_queue *queue, size_t event, caskit_once_answer answer) {
    /* On a busy machine, a second delivery can come after the mark has rightly expired. */
    int64_t now_us = monotonic_us();
    int64_t before_us = atomic_exchange(&queue->events[event].handled_at_us, now_us);
    bool is_repeat = before_us != 0 && now_us - before_us < queue->keep_us;
    queue->repeats += is_repeat;
    queue->warnings += answer == CASKIT_ONCE_MAYBE_DONE;
    queue->unwarned_repeats += is_repeat && answer == CASKIT_ONCE_YOURS;
    /* So that many a kill comes between the work and its mark. */
    if (event % 100 == 0) {
        sleep_ms(3);
    }
}

/* Returns whether the whole batch is done. Every other batch is taken one event at a time. */
static bool consume_batch(event_queue *queue, size_t first) {
    char texts[BATCH][16];
    caskit_bytes keys[BATCH], mine[BATCH];
    caskit_once_answer answers[BATCH];
    size_t size = first / BATCH % 2 ? 1 : BATCH;
    bool is_done = true;
    for (size_t start = first; start < first + BATCH; start += size) {
        size_t taken = 0;
        for (size_t i = 0; i < size; i++) {
            snprintf(texts[i], sizeof texts[i], "%zu", start + i);
            keys[i] = CASKIT_STR(texts[i]);
        }
        is_done &= caskit_once_claim_many(once, keys, size, answers, NULL, NULL) == CASKIT_OK;
        for (size_t i = 0; i < size; i++) {
            is_done &= answers[i] != CASKIT_ONCE_BUSY;
            if (answers[i] == CASKIT_ONCE_YOURS || answers[i] == CASKIT_ONCE_MAYBE_DONE) {
                handle(queue, start + i, answers[i]);
                mine[taken++] = keys[i];
            }
        }
        is_done &= caskit_once_done_many(once, mine, taken, NULL) == CASKIT_OK;
    }
    return is_done;
}

static pid_t start_consumer(event_queue *queue) {
    pid_t pid = process_fork();
    if (pid != 0) {
        return pid;
    }
    for (size_t first = 0;; first = (first + BATCH) % queue->count) {
        if (!queue->events[first].is_batch_done && consume_batch(queue, first)) {
            queue->events[first].is_batch_done = true;
        }
    }
}

static bool is_drained(const event_queue *queue) {
    size_t first = 0;
    while (first < queue->count && queue->events[first].is_batch_done) {
        first += BATCH;
    }
    return first == queue->count;
}

/* ONCE_EVENTS=100000 runs it at full size. */
static void consumers_that_are_killed_lose_nothing_and_repeat_only_when_told(void **state) {
    const char *wanted = getenv("ONCE_EVENTS"); // NOLINT(concurrency-mt-unsafe): one thread
    size_t count = wanted ? strtoul(wanted, NULL, 10) / BATCH * BATCH : 5000;
    event_queue *queue = shared_memory(sizeof *queue + count * sizeof queue->events[0]);
    queue->count = count;
    /* The server must have been up for as long as it keeps a mark. */
    queue->keep_us = wanted ? 25000000 : 4000000;
    open_once("events", (uint64_t)queue->keep_us / 1000, NULL);
    pid_t consumers[CONSUMERS];
    for (size_t i = 0; i < CONSUMERS; i++) {
        consumers[i] = start_consumer(queue);
    }
    uint64_t random = 1;
    size_t kills = 0;
    for (int64_t until_us = monotonic_us() + 120000000; !is_drained(queue); sleep_ms(20)) {
        require(monotonic_us() < until_us);
        if (kills < count / 250) {
            pid_t *victim = &consumers[random_between(&random, 0, CONSUMERS - 1)];
            process_kill(*victim);
            *victim = start_consumer(queue);
            kills++;
        }
    }
    for (size_t i = 0; i < CONSUMERS; i++) {
        process_kill(consumers[i]);
    }
    print_message("%zu kills, %d warnings, %d repeats\n", kills, (int)queue->warnings,
                  (int)queue->repeats);
    for (size_t i = 0; i < count; i++) {
        require(queue->events[i].handled_at_us != 0);
    }
    assert_int_equal(queue->unwarned_repeats, 0);
    require(queue->warnings < count / 2);
}

static void after_a_loss_the_work_may_have_been_done(void **state) {
    open_once("lost", 1000, NULL);
    assert_int_equal(claim(), CASKIT_ONCE_YOURS);
    assert_ok(caskit_once_done(once, KEY, &fixture.error));
    server_flush(&settled);
    assert_int_equal(claim(), CASKIT_ONCE_MAYBE_DONE);
    server_restart(&settled);
    assert_ok(caskit_once_renew(once, KEY, ticket, &fixture.error));
    assert_int_equal(claim(), CASKIT_ONCE_BUSY);
}

int main(void) {
    server_start(&settled, "-m 256");
    const struct CMUnitTest tests[] = {
        TEST(the_command_runs_until_it_has_succeeded),
        TEST(the_event_worker_drops_nothing_in_a_crash),
        TEST(a_key_is_yours_then_busy_then_done),
        TEST(a_claim_that_lapses_is_never_forgotten),
        TEST(a_batch_gives_each_key_to_its_first_mention),
        TEST(an_event_costs_under_a_kilobyte),
        TEST(bad_input_is_refused_and_a_foreign_value_is_left),
        TEST(consumers_that_are_killed_lose_nothing_and_repeat_only_when_told),
        TEST(after_a_loss_the_work_may_have_been_done),
    };
    int failed = RUN_TESTS(tests, 1);
    caskit_once_close(once);
    server_stop(&settled);
    return failed;
}
