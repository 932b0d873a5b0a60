/* Peers that are not memcached, or that lie, on both transports. */
#include "peer.h"

#include <faults/wire.h>

#include <caskit-private/checks.h>

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

/* Its low bits are set, and so would be any flags that it overwrites. */
#define FIFTY "oooooooooooooooooooooooooooooooooooooooooooooooooo"
#define LONG_KEY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY

enum {
    ALL_VERBS = (1 << CK_DUMP) - 1,
    PIPELINED = 1 << CASKIT_TRANSPORT_PIPELINED,
    BOTH = PIPELINED | 1 << CASKIT_TRANSPORT_LIBMEMCACHED,
    TIMEOUT_MS = 20000,
    MAX_GROWTH_KB = 64 << 10,
};

typedef struct stranger {
    const char *reply; /* NULL echoes. */
    bool endless;
    bool disguised; /* It answers a read of any key but the test's as memcached would. */
    unsigned verbs; /* Those for which the reply is wrong, as bits. */
    unsigned transports;
} stranger;

static const ck_key key = WIRE_KEY("k");

/* Answers the reads that the client makes by itself. Returns whether that was all. */
static bool keep_up_the_disguise(int fd, char *request) {
    for (char *end; strncmp(request, "gets ck", 7) == 0 && (end = strchr(request, '\n'));
         request = end + 1) {
        *end = '\0';
        if (strstr(request, " k ") || strstr(request, " k\r")) {
            return false;
        }
        peer_send(fd, "END\r\n", 5);
    }
    return *request == '\0';
}

static void play(int fd, const void *context) {
    const stranger *self = context;
    char request[4096];
    ssize_t size;
    while ((size = recv(fd, request, sizeof request - 1, 0)) > 0) {
        request[size] = '\0';
        if (self->disguised && keep_up_the_disguise(fd, request)) {
            continue;
        }
        if (self->endless) {
            peer_flood(fd, self->reply, strlen(self->reply));
        } else {
            peer_send(fd, self->reply ? self->reply : request,
                      self->reply ? strlen(self->reply) : (size_t)size);
            shutdown(fd, SHUT_WR);
        }
    }
}

static caskit_status try_verb(caskit_client *client, ck_verb verb) {
    if (verb == CK_STATS) {
        return wire_stats(client, NULL, &(wire_stat){.name = "pid"});
    }
    ck_item item = {.key = &key};
    if (verb == CK_GETS) {
        caskit_status status = wire_read(client, &item, 1);
        caskit__buffer_free(&item.value);
        return status;
    }
    /* A token is good only on its link, which only a read can tell. */
    static const ck_key other = WIRE_KEY("ck:other");
    item.key = &other;
    if (verb == CK_CAS) {
        CK_TRY(wire_read(client, &item, 1));
    }
    ck_command command = {verb, &key, {"1", 1}, .delta = 1, .token = {1, item.token.connection_id}};
    return wire_execute(client, command, &(ck_answer){0});
}

static long peak_kb(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void check_verb(const stranger *who, const char *address, uint64_t transport, ck_verb verb) {
    caskit_client *client;
    assert_ok(caskit_client_new(&client,
                                &CASKIT_CLIENT_OPTIONS(.servers = address, .transport = transport,
                                                       .timeout_ms = TIMEOUT_MS),
                                &fixture.error));
    long before_kb = peak_kb();
    caskit_status status = try_verb(who->disguised ? wire_skip_notes(client) : client, verb);
    caskit_client_free(client);
    bool in_doubt = status == CASKIT_OUTCOME_UNKNOWN && who->disguised;
    if ((status != CASKIT_UNAVAILABLE && !in_doubt) || strstr(fixture.error.message, "timed out")) {
        fail_test(__FILE__, __LINE__, "'%.60s' to verb %d on transport %d gave %s: %s",
                  who->reply ? who->reply : "echo", verb, (int)transport,
                  caskit_status_name(status), fixture.error.message);
    }
    assert_in_range(peak_kb() - before_kb, 0, MAX_GROWTH_KB);
}

static void check_strangers(const stranger *strangers, size_t count) {
    for (const stranger *who = strangers; who < strangers + count; who++) {
        peer listener;
        peer_start(&listener, play, who);
        for (uint64_t transport = 1; transport <= CASKIT_TRANSPORT_PIPELINED; transport++) {
            for (ck_verb verb = 0; verb < CK_DUMP; verb++) {
                if (who->transports >> transport & who->verbs >> verb & 1) {
                    check_verb(who, listener.address, transport, verb);
                }
            }
        }
        peer_stop(&listener);
    }
}

static void another_service_gives_an_error_and_leaves_no_doubt(void **state) {
    static const stranger services[] = {
        {"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n", false, false, ALL_VERBS, BOTH},
        {"-ERR unknown command 'gets'\r\n", false, false, ALL_VERBS, BOTH},
        {"SSH-2.0-OpenSSH_9.2\r\n", false, false, ALL_VERBS, BOTH},
        {"220 mail.test ESMTP\r\n", false, false, ALL_VERBS, BOTH},
        {"OK\r\n", false, false, ALL_VERBS, BOTH},
        {"", false, false, ALL_VERBS, BOTH},
        {NULL, false, false, ALL_VERBS, BOTH},
        {"x", true, false, ALL_VERBS, BOTH},
        {"y\n", true, false, ALL_VERBS, BOTH},
    };
    check_strangers(services, COUNT(services));
}

#define BUT(verbs) (ALL_VERBS & ~(unsigned)(verbs))
enum {
    STORES = 1 << CK_ADD | 1 << CK_CAS | 1 << CK_APPEND,
    COUNTS = 1 << CK_INCR | 1 << CK_DECR,
    GETS = 1 << CK_GETS,
    TOUCH = 1 << CK_TOUCH,
    DELETE = 1 << CK_DELETE,
    CAS = 1 << CK_CAS,
};

/* Rows for one transport are those that libmemcached aborts on, or reports just like the right
 * line: see docs/operations.md. */
static void the_success_line_of_another_command_is_an_error(void **state) {
    static const stranger liars[] = {
        {"STORED\r\n", false, true, BUT(STORES), BOTH},
        {"EXISTS\r\n", false, true, BUT(CAS), BOTH},
        {"NOT_STORED\r\n", false, true, BUT(STORES) | CAS, BOTH},
        {"NOT_FOUND\r\n", false, true, STORES & ~CAS, BOTH},
        {"CLIENT_ERROR\r\n", false, true, ALL_VERBS, BOTH},
        {"DELETED\r\n", false, true, BUT(STORES | DELETE), BOTH},
        {"12\r\n", false, true, BUT(STORES | COUNTS), BOTH},
        {"TOUCHED\r\n", false, true, BUT(STORES | TOUCH | DELETE), BOTH},
        {"END\r\n", false, true, BUT(STORES | GETS), BOTH},
        {"VALUE k 0 1 1\r\n5\r\nEND\r\n", false, true, COUNTS, BOTH},

        {"DELETED\r\n", false, true, STORES, PIPELINED},
        {"12\r\n", false, true, STORES, PIPELINED},
        {"TOUCHED\r\n", false, true, STORES | DELETE, PIPELINED},
        {"END\r\n", false, true, STORES, PIPELINED},
        {"VALUE k 0 1 1\r\n5\r\nEND\r\n", false, true, BUT(GETS), PIPELINED},
        {"NOT_FOUND\r\n", false, true, GETS, PIPELINED},
        {"OK\r\n", false, true, ALL_VERBS, PIPELINED},
        {"VERSION\r\n", false, true, ALL_VERBS, PIPELINED},
    };
    check_strangers(liars, COUNT(liars));
}

static void a_lie_about_a_length_is_an_error(void **state) {
    static const stranger liars[] = {
        {"VALUE k 0 4294967295 1\r\nx\r\nEND\r\n", false, true, ALL_VERBS, BOTH},
        {"VALUE k 0 9223372036854775807 1\r\nx\r\nEND\r\n", false, true, ALL_VERBS, BOTH},
        {"VALUE k 0 99999999999999999999999 1\r\nx\r\nEND\r\n", false, true, BUT(COUNTS), BOTH},
        {"VALUE k 0 8000000 1\r\nx\r\nEND\r\n", false, true, ALL_VERBS, BOTH},
        {"VALUE k 0 1 1\r\nlonger\r\nEND\r\n", false, true, GETS, BOTH},
        {"VALUE " LONG_KEY " 0 1 1\r\nx\r\nEND\r\n", false, true, GETS, BOTH},
        {"VALUE " LONG_KEY " 0 99 1\r\nx", false, true, GETS, BOTH},
        {"x", true, true, BUT(COUNTS), BOTH},

        {"x", true, true, COUNTS, PIPELINED},
        {"STAT a b\r\n", true, true, ALL_VERBS, PIPELINED},
        {"VALUE k 0 18446744073709551615 1\r\nx\r\nEND\r\n", false, true, ALL_VERBS, PIPELINED},
        {"VALUE k 0 -2 1\r\nx\r\nEND\r\n", false, true, ALL_VERBS, PIPELINED},
        {"VALUE k 0 1 1\r\nxyzEND\r\n", false, true, ALL_VERBS, PIPELINED},
        {"VALUE " LONG_KEY " 0 1 1\r\nx\r\nEND\r\n", false, true, ALL_VERBS, PIPELINED},
    };
    check_strangers(liars, COUNT(liars));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(another_service_gives_an_error_and_leaves_no_doubt),
        TEST(the_success_line_of_another_command_is_an_error),
        TEST(a_lie_about_a_length_is_an_error),
    };
    return RUN_TESTS(tests, 0);
}
