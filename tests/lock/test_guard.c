/* The default guard on real servers. The other programs turn it off, since their servers are new.
 */
#include "lock_case.h"

#include <harness/shell.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RUN "env -u CASKIT_LOCK_GUARD caskit lock run job --timeout 20s "

enum {
    LEASE_MS = 1000,
    JOB_LEASE_S = 3,
    /* An item of this size is in the slab class of a held lock. */
    RIVAL_SIZE = 380,
    ITEMS_IN_4_MB = 9000,
};

typedef enum loss {
    RESTART,
    KILL,
    FLUSH,
    DELAYED_FLUSH,
    FLOOD,
    PAGE_MOVE,
    LOSS_COUNT
} loss;

/* All are started at once, so that one wait settles them. */
static server losing[LOSS_COUNT];
static server dedicated, flushed, flooded, full;

/* Sends the commands, and waits until they have been carried out. */
static void tell(const server *to, const char *commands, size_t size) {
    int link = connect_to(to->address);
    char reply[4096];
    require(send(link, commands, size, 0) == (ssize_t)size && send(link, "quit\r\n", 6, 0) == 6);
    while (read(link, reply, sizeof reply) > 0) {
    }
    close(link);
}

static void say(const server *to, const char *commands) {
    tell(to, commands, strlen(commands));
}

static void flood(const server *to, const char *prefix, int count) {
    char *commands = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&commands, &size);
    for (int i = 0; i < count; i++) {
        fprintf(out, "set %s%d 0 0 %d noreply\r\n%*s\r\n", prefix, i, RIVAL_SIZE, RIVAL_SIZE, "");
    }
    fclose(out);
    tell(to, commands, size);
    free(commands);
}

static void delete_some(const server *from, int first, int count) {
    char *commands = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&commands, &size);
    for (int i = first; i < first + count; i++) {
        fprintf(out, "delete a%d noreply\r\n", i);
    }
    fclose(out);
    tell(from, commands, size);
    free(commands);
}

static bool has_key(const server *at, const char *key) {
    return server_ttl(at, key) != -2;
}

static void await_uptime(const server *of, uint64_t lease_s) {
    while (server_stat(of, "uptime") < lease_s + 3) {
        sleep_ms(50);
    }
}

static caskit_client *client_of(const server *at) {
    return test_client(&CASKIT_CLIENT_OPTIONS(.servers = at->address), NULL);
}

static caskit_lock *guarded(caskit_client *client) {
    return open_locks_with(client, CASKIT_LOCK_GUARD_DEFAULT, 0);
}

static void use_new_names(caskit_lock *locks, int count) {
    static int used;
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", used++);
        caskit_lock_lease *lease = NULL;
        assert_ok(caskit_lock_acquire(locks, CASKIT_STR(name),
                                      &CASKIT_LOCK_REQUEST(.lease_ms = LEASE_MS), &lease,
                                      &fixture.error));
        assert_ok(caskit_lock_release(lease, &fixture.error));
        caskit_lock_lease_free(lease);
    }
}

/* From then on the client goes by its marker, on any version. That lasts 100 ms, unless its clock
 * stops. */
static caskit_lock *busy_locks(const server *at, bool stops_clock) {
    await_uptime(at, 1);
    caskit_client *client = client_of(at);
    caskit_lock *locks = guarded(client);
    use_new_names(locks, 20);
    for (uint64_t uptime_s = server_stat(at, "uptime"); server_stat(at, "uptime") == uptime_s;) {
        use_new_names(locks, 1);
        sleep_ms(10);
    }
    sleep_ms(100);
    if (stops_clock) {
        stop_system_clock(client);
    }
    use_new_names(locks, 20);
    return locks;
}

static void note_wait(void *waited_ms, uint64_t wait_ms, const char *message) {
    assert_int_equal(*(uint64_t *)waited_ms, 0);
    assert_contains(message, "the lock has to wait 1 s");
    *(uint64_t *)waited_ms = wait_ms;
}

static void a_call_that_cannot_wait_is_told_why_and_is_never_busy(void **state) {
    for (uint64_t fair = 0; fair <= 1; fair++) {
        flush_servers();
        caskit_lock *locks = guarded(test_client(NULL, NULL));
        assert_fails(REFUSAL(locks, .fair = fair), CASKIT_UNAVAILABLE, "for another 32 s");
        assert_contains(fixture.error.message, fixture.servers[0].address);
        assert_contains(fixture.error.message, "CASKIT_LOCK_GUARD=off");
        assert_int_equal(inspect_job(locks).state, CASKIT_LOCK_RECOVERING);
        assert_status(REFUSAL(locks, .fair = fair, .wait_ms = 20), CASKIT_UNAVAILABLE);
        assert_non_null(ACQUIRE(open_locks(fixture.client, 0), .fair = fair));
    }
}

static void a_wait_is_announced_and_lasts_the_longest_lease(void **state) {
    uint64_t announced_ms = 0;
    int64_t began_us = monotonic_us();
    assert_non_null(ACQUIRE(open_locks_with(fixture.client, CASKIT_LOCK_GUARD_DEFAULT, 300),
                            .lease_ms = 10, .wait_out_loss = 1, .on_guard_wait = note_wait,
                            .context = &announced_ms));
    require(monotonic_us() - began_us >= 300000);
    assert_in_range(announced_ms, 1, 301);
}

static void the_command_says_why_it_waits_and_can_be_told_not_to(void **state) {
    assert_warns(shell(RUN "--wait 0s -- touch ran"), 3, "--no-guard");
    const shell_result *result = shell(RUN "--lease 1s -- echo ran");
    assert_prints(result, 0, "ran\n");
    assert_warns(result, 0, "the lock has to wait 1 s");
    flush_servers();
    assert_prints(shell(RUN "--no-guard --wait 0s -- ls"), 0, "");
    assert_warns(shell(RUN "--no-guard --guard -- ls"), 2, "only one");
    assert_warns(shell("CASKIT_LOCK_GUARD=no caskit lock run job -- ls"), 2, "'on' or 'off'");
}

static void a_job_that_fails_keeps_no_hold(void **state) {
    assert_prints(shell("caskit lock run job --hold 1h -- false"), 1, "");
    assert_prints(shell("caskit lock run job --hold 1h -- echo ran"), 0, "ran\n");
    assert_prints(shell("caskit lock run job --hold 1h -- echo ran"), 75, "");
}

static void a_holder_takes_its_lock_back_only_within_its_lease(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_lock *locks = guarded(test_client(NULL, &clock));
    caskit_lock_lease *lease = ACQUIRE(locks, .label = "me", .wait_out_loss = 1);
    uint64_t fence = caskit_lock_lease_fence(lease);
    flush_servers();
    assert_status(REFUSAL(guarded(fixture.client), ), CASKIT_UNAVAILABLE);
    assert_ok(caskit_lock_renew(lease, 0, &fixture.error));
    assert_int_equal(inspect_job(locks).fence, fence);
    assert_string_equal(inspect_job(locks).label, "me");
    assert_null(ACQUIRE(guarded(fixture.client), ));

    flush_servers();
    assert_ok(caskit_lock_release(lease, &fixture.error));
    lease = ACQUIRE(locks, );
    require(caskit_lock_lease_fence(lease) > fence);

    flush_servers();
    test_clock_advance_ms(&clock, CASKIT_LOCK_DEFAULT_LEASE_MS);
    assert_status(caskit_lock_renew(lease, 0, &fixture.error), CASKIT_STATE_LOST);
    assert_int_equal(inspect_job(locks).state, CASKIT_LOCK_ABSENT);
}

static void a_new_name_on_a_settled_server_costs_two_small_round_trips(void **state) {
    await_uptime(&dedicated, 1);
    assert_prints(
        shell(RUN "--servers %s --lease 1s --wait 0s -- echo ran 2>&1", dedicated.address), 0,
        "ran\n");
    caskit_lock *locks = busy_locks(&dedicated, false);
    uint64_t bytes = server_stat(&dedicated, "bytes_written");
    use_new_names(locks, 200);
    assert_in_range((server_stat(&dedicated, "bytes_written") - bytes) / 200, 1,
                    by_transport(2000, 8000));

    caskit_client *client = client_of(&dedicated);
    locks = guarded(client);
    use_new_names(locks, 1);
    uint64_t round_trips = counts_of(client).round_trips;
    use_new_names(locks, 1);
    require(counts_of(client).round_trips - round_trips <= by_transport(2, 10));
}

static void a_busy_client_sees_a_flush_at_once_and_a_later_one_hides_nothing(void **state) {
    caskit_lock *locks = busy_locks(&flushed, true);
    server_flush(&flushed);
    assert_fails(REFUSAL(locks, .lease_ms = LEASE_MS), CASKIT_UNAVAILABLE, "was flushed");
    server_delete(&flushed, JOB_KEY);
    say(&flushed, "flush_all 3600\r\nstats reset\r\n");
    assert_fails(REFUSAL(guarded(client_of(&flushed)), .lease_ms = LEASE_MS), CASKIT_UNAVAILABLE,
                 "flush pending");
}

static void a_busy_client_sees_a_flood_at_once(void **state) {
    caskit_lock *locks = busy_locks(&flooded, true);
    assert_non_null(ACQUIRE(locks, .lease_ms = LEASE_MS));
    flood(&flooded, "a", 2 * ITEMS_IN_4_MB);
    require(!has_key(&flooded, JOB_KEY));
    assert_fails(REFUSAL(locks, .lease_ms = LEASE_MS), CASKIT_UNAVAILABLE, "evicts items");
    assert_contains(shell("caskit doctor --servers %s | grep locks.note", flooded.address)->out,
                    "evicts items");
}

static void a_full_cache_that_evicts_only_old_items_needs_no_wait(void **state) {
    await_uptime(&full, 2);
    uint64_t evictions = server_stat(&full, "evictions");
    for (int i = 0; i < 5; i++) {
        flood(&full, (char[]){(char)('b' + i), '\0'}, 100);
        use_new_names(guarded(client_of(&full)), 3);
    }
    require(server_stat(&full, "evictions") > evictions);
}

static void lose_the_lock(loss kind) {
    server *at = &losing[kind];
    switch (kind) {
    case RESTART:
        require(kill(at->pid, SIGTERM) == 0);
        process_wait(at->pid);
        at->pid = 0;
        server_restart(at);
        break;
    case KILL:
        server_restart(at);
        break;
    case FLUSH:
        server_flush(at);
        break;
    case DELAYED_FLUSH:
        say(at, "flush_all 1\r\n");
        break;
    case FLOOD:
        flood(at, "a", 2 * ITEMS_IN_4_MB);
        break;
    default:
        /* The automover does the same. The lock has one of the first chunks, and none is free. */
        say(at, "slabs reassign -1 0\r\n");
        for (int i = 0; i < 20 && server_stat(at, "slabs_moved") == 0; i++) {
            sleep_ms(5);
        }
        delete_some(at, ITEMS_IN_4_MB / 2, ITEMS_IN_4_MB / 3);
    }
}

static pid_t start_job(loss kind, const char *options, const char *work) {
    return process_start(RUN "--servers %s --lease %ds %s -- sh -c 'mkdir in%d && %s; rmdir in%d' "
                             "2>>err%d",
                         losing[kind].address, JOB_LEASE_S, options, kind, work, kind, kind);
}

/* The first job outlasts its lease, and so has to take its lock back. */
static bool run_two_jobs(void *context, size_t index) {
    loss kind = (loss)index;
    await_uptime(&losing[kind], JOB_LEASE_S);
    pid_t first = start_job(kind, "", "sleep 3.5");
    /* Reading the lock would make memcached spare it. */
    while (access((char[]){'i', 'n', (char)('0' + kind), '\0'}, F_OK) != 0) {
        sleep_ms(5);
    }
    lose_the_lock(kind);
    pid_t second = start_job(kind, "--wait 30s", "touch second$$");
    return process_wait(first) == 0 && process_wait(second) == 0;
}

static void two_jobs_never_overlap_across_a_loss(void **state) {
    size_t failures = race_threads(LOSS_COUNT, run_two_jobs, NULL);
    assert_prints(shell("! grep -v 'has to wait' err*"), 0, "");
    assert_int_equal(failures, 0);
    assert_prints(shell("ls second* | wc -l"), 0, "6\n");
    require(server_stat(&losing[FLOOD], "evictions") > 0);
}

int main(void) {
    for (loss kind = 0; kind < LOSS_COUNT; kind++) {
        server_start(&losing[kind], kind == PAGE_MOVE ? "-m 4 -M" : "-m 4");
    }
    flood(&losing[PAGE_MOVE], "a", 2 * ITEMS_IN_4_MB);
    delete_some(&losing[PAGE_MOVE], 0, 5);
    server *const others[] = {&dedicated, &flushed, &flooded, &full};
    for (size_t i = 0; i < COUNT(others); i++) {
        server_start(others[i], i < 2 ? "-m 64" : "-m 4");
    }
    flood(&full, "a", 2 * ITEMS_IN_4_MB);
    const struct CMUnitTest tests[] = {
        LOCK_TEST(a_call_that_cannot_wait_is_told_why_and_is_never_busy),
        LOCK_TEST(a_wait_is_announced_and_lasts_the_longest_lease),
        LOCK_TEST(the_command_says_why_it_waits_and_can_be_told_not_to),
        LOCK_TEST(a_job_that_fails_keeps_no_hold),
        LOCK_TEST(a_holder_takes_its_lock_back_only_within_its_lease),
        LOCK_TEST(a_new_name_on_a_settled_server_costs_two_small_round_trips),
        LOCK_TEST(a_busy_client_sees_a_flush_at_once_and_a_later_one_hides_nothing),
        LOCK_TEST(a_busy_client_sees_a_flood_at_once),
        LOCK_TEST(a_full_cache_that_evicts_only_old_items_needs_no_wait),
        LOCK_TEST(two_jobs_never_overlap_across_a_loss),
    };
    int failed = RUN_TESTS(tests, 1);
    for (loss kind = 0; kind < LOSS_COUNT; kind++) {
        server_stop(&losing[kind]);
    }
    for (size_t i = 0; i < COUNT(others); i++) {
        server_stop(others[i]);
    }
    return failed;
}
