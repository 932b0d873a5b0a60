/* What every test program shares: real servers, a client on them, a clock to steer, and checks. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <caskit/core.h>

#include <support/process.h>
#include <support/race.h>
#include <support/server.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct test_fixture {
    size_t server_count;
    server servers[3];
    char server_list[200];
    caskit_client *client; /* New for each test, with real clocks. */
    caskit_error error;
    char directory[32]; /* For files. Empty at the start of each test, and the working directory. */
} test_fixture;

extern test_fixture fixture;

/* Each test begins with running, empty servers. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, fixture_set_up, fixture_tear_down)
#define RUN_TESTS(tests, server_count) fixture_run(__FILE__, tests, COUNT(tests), server_count)
int fixture_set_up(void **state);
int fixture_tear_down(void **state);

/* The variable TEST_FILTER, a pattern with `*`, picks tests by name. */
int fixture_run(const char *name, const struct CMUnitTest *tests, size_t count,
                size_t server_count);

/* Ends the test. Unlike cmocka's own, it tells static analysis so. */
_Noreturn void fail_test(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define require(condition)                                                                         \
    ((condition) ? (void)0 : fail_test(__FILE__, __LINE__, "not true: %s", #condition))

/* Pass `&fixture.error` to the call, so that a failure shows its message. */
#define assert_status(call, expected) check_status(call, expected, __FILE__, __LINE__)
#define assert_ok(call) assert_status(call, CASKIT_OK)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
/* A failure whose message names the cause. */
#define assert_fails(call, expected, cause)                                                        \
    (assert_status(call, expected), assert_contains(fixture.error.message, cause))
void check_status(caskit_status status, caskit_status expected, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);

/* A wall and a monotonic clock that move only when told to, or when a client sleeps. */
typedef struct test_clock {
    _Atomic int64_t now_us;
    _Atomic int64_t wall_skew_us;
} test_clock;

#define TEST_CLOCK_START_MS INT64_C(1800000000000)
#define TEST_CLOCK() ((test_clock){.now_us = TEST_CLOCK_START_MS * 1000})
void test_clock_advance_ms(test_clock *clock, int64_t duration_ms);

/* CASKIT_TRANSPORT=libmemcached runs a suite on that transport, the commands that it starts too. */
caskit_transport test_transport(void);
/* The figure for the transport under test. libmemcached takes a round trip for each write. */
uint64_t by_transport(uint64_t pipelined, uint64_t libmemcached);

/* Another client, freed after the test. It has the fixture's servers and a time-out that a busy
 * machine does not reach, unless `options` says otherwise. Both arguments may be NULL. */
caskit_client *test_client(const caskit_client_options *options, test_clock *clock);
/* The options of such a client. */
caskit_client_options test_client_options(const caskit_client_options *options, test_clock *clock);

/* By the system's clock, which no test_clock steers, a client checks its server list and asks about
 * losses once a second. This stops that clock for the client, so that a test can count what the
 * servers get. Its calls then never time out. Returns the client. */
caskit_client *stop_system_clock(caskit_client *client);

caskit_counts counts_of(const caskit_client *client);

void flush_servers(void);
/* As if all clients had been idle for long enough that another server list may be used. */
void end_claims(void);

/* The server that holds the key, or NULL. */
server *server_with(const char *key);

/* Seeded, so that a failure repeats. */
uint64_t next_random(uint64_t *state);
uint64_t random_between(uint64_t *state, uint64_t least, uint64_t most);

#endif
