#include "harness.h"

#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 4096,
    PATIENT_TIMEOUT_MS = 20000,
};

test_fixture fixture;

static caskit_client *clients[MAX_CLIENTS];
static size_t client_count;

int fixture_set_up(void **state) {
    (void)state;
    for (size_t i = 0; i < fixture.server_count; i++) {
        if (fixture.servers[i].pid == 0) {
            server_restart(&fixture.servers[i]);
        }
        server_resume(&fixture.servers[i]);
        server_flush(&fixture.servers[i]);
    }
    snprintf(fixture.directory, sizeof fixture.directory, "/tmp/caskit-XXXXXX");
    if (!mkdtemp(fixture.directory) || chdir(fixture.directory) != 0) {
        die("making a directory");
    }
    fixture.error = (caskit_error){0};
    fixture.client = fixture.server_count > 0 ? test_client(NULL, NULL) : NULL;
    return 0;
}

int fixture_tear_down(void **state) {
    (void)state;
    while (client_count > 0) {
        caskit_client_free(clients[--client_count]);
    }
    return chdir("/") != 0 || process_wait(process_start("rm -r %s", fixture.directory)) != 0;
}

int fixture_run(const char *name, const struct CMUnitTest *tests, size_t count,
                size_t server_count) {
    /* The servers are new and often flushed, so each default lock would wait. */
    setenv("CASKIT_LOCK_GUARD", "off", 1); // NOLINT(concurrency-mt-unsafe): no thread yet
    fixture.server_count = server_count;
    char *end = fixture.server_list;
    for (size_t i = 0; i < server_count; i++) {
        server_start(&fixture.servers[i], "-m 256");
        end += sprintf(end, "%s%s", i > 0 ? "," : "", fixture.servers[i].address);
    }
    cmocka_set_test_filter(getenv("TEST_FILTER")); // NOLINT(concurrency-mt-unsafe): no thread yet
    int failures = _cmocka_run_group_tests(name, tests, count, NULL, NULL);
    for (size_t i = 0; i < server_count; i++) {
        server_stop(&fixture.servers[i]);
    }
    return failures != 0;
}

void fail_test(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_status(caskit_status status, caskit_status expected, const char *file, int line) {
    if (status != expected) {
        fail_test(file, line, "expected %s, got %s (last message: %s)",
                  caskit_status_name(expected), caskit_status_name(status), fixture.error.message);
    }
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (!text || !strstr(text, part)) {
        fail_test(file, line, "'%s' is not in '%.900s'", part, text ? text : "(null)");
    }
}

static int64_t read_monotonic(void *clock) {
    return ((test_clock *)clock)->now_us;
}

static int64_t read_wall(void *clock) {
    return read_monotonic(clock) + ((test_clock *)clock)->wall_skew_us;
}

static void pass_time(void *clock, int64_t duration_us) {
    ((test_clock *)clock)->now_us += duration_us;
}

void test_clock_advance_ms(test_clock *clock, int64_t duration_ms) {
    pass_time(clock, duration_ms * 1000);
}

caskit_transport test_transport(void) {
    const char *name =
        getenv("CASKIT_TRANSPORT"); // NOLINT(concurrency-mt-unsafe): nothing sets one
    return name && strcmp(name, "libmemcached") == 0 ? CASKIT_TRANSPORT_LIBMEMCACHED
                                                     : CASKIT_TRANSPORT_PIPELINED;
}

uint64_t by_transport(uint64_t pipelined, uint64_t libmemcached) {
    return test_transport() == CASKIT_TRANSPORT_PIPELINED ? pipelined : libmemcached;
}

caskit_client_options test_client_options(const caskit_client_options *options, test_clock *clock) {
    caskit_client_options chosen = options ? *options : CASKIT_CLIENT_OPTIONS();
    chosen.servers = chosen.servers ? chosen.servers : fixture.server_list;
    chosen.transport = chosen.transport ? chosen.transport : test_transport();
    chosen.timeout_ms = chosen.timeout_ms ? chosen.timeout_ms : PATIENT_TIMEOUT_MS;
    if (clock) {
        chosen.hook_context = clock;
        chosen.wall_clock_us = read_wall;
        chosen.monotonic_clock_us = read_monotonic;
        chosen.sleep_us = pass_time;
    }
    return chosen;
}

caskit_client *test_client(const caskit_client_options *options, test_clock *clock) {
    caskit_client_options chosen = test_client_options(options, clock);
    require(client_count < MAX_CLIENTS);
    assert_ok(caskit_client_new(&clients[client_count], &chosen, &fixture.error));
    return clients[client_count++];
}

caskit_client *stop_system_clock(caskit_client *client) {
    static test_clock stopped[MAX_CLIENTS];
    static size_t stopped_count;
    static ck_system_ops ops;
    ops = caskit__linux_ops;
    ops.monotonic_us = read_monotonic;
    ops.wall_us = read_wall;
    require(stopped_count < COUNT(stopped));
    test_clock *clock = &stopped[stopped_count++];
    clock->now_us = caskit__linux_ops.monotonic_us(NULL);
    clock->wall_skew_us = caskit__linux_ops.wall_us(NULL) - clock->now_us;
    runtime_of(client)->system = (ck_system){&ops, clock};
    return client;
}

caskit_counts counts_of(const caskit_client *client) {
    caskit_counts counts = CASKIT_COUNTS();
    assert_ok(caskit_client_counts(client, &counts, &fixture.error));
    return counts;
}

void end_claims(void) {
    for (size_t i = 0; i < fixture.server_count; i++) {
        if (fixture.servers[i].pid != 0) {
            server_delete(&fixture.servers[i], "ck::cluster:record:3");
        }
    }
}

void flush_servers(void) {
    for (size_t i = 0; i < fixture.server_count; i++) {
        server_flush(&fixture.servers[i]);
    }
}

server *server_with(const char *key) {
    for (size_t i = 0; i < fixture.server_count; i++) {
        if (fixture.servers[i].pid != 0 && server_ttl(&fixture.servers[i], key) != -2) {
            return &fixture.servers[i];
        }
    }
    return NULL;
}

/* SplitMix64. */
uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint64_t random_between(uint64_t *state, uint64_t least, uint64_t most) {
    return least + next_random(state) % (most - least + 1);
}
