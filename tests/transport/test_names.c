/* Host names that do not stand for one server. No name here reaches the system's resolver. */
#include <harness/harness.h>

#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAME "cache.test"
#define ENDPOINT "shop.abc123.cfg.cache.test"

static const caskit_transport transports[] = {CASKIT_TRANSPORT_LIBMEMCACHED,
                                              CASKIT_TRANSPORT_PIPELINED};
static const char *addresses_of_name[2];
static size_t lookups_of_other_names;

/* Takes the place of the C library's, for libmemcached too. glibc can free a joined list. */
__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *service,
                                                       const struct addrinfo *req,
                                                       struct addrinfo **pai) {
    __typeof__(getaddrinfo) *real;
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    if (strcmp(name, NAME) != 0 || (req->ai_flags & AI_NUMERICHOST)) {
        int code = real(name, service, &numeric, pai);
        lookups_of_other_names += code != 0;
        return code;
    }
    require(real(addresses_of_name[0], service, &numeric, pai) == 0);
    return real(addresses_of_name[1], service, &numeric, &(*pai)->ai_next);
}

static void a_configuration_endpoint_is_refused_before_any_lookup(void **state) {
    const char *const lists[] = {ENDPOINT, "tls://" ENDPOINT ":11211",
                                 "127.0.0.1,memcached://SHOP.CFG.CACHE.TEST/"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        caskit_client *client;
        assert_fails(
            caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = lists[i]), &fixture.error),
            CASKIT_INVALID_ARGUMENT, "list the node endpoints");
    }
    assert_ok(caskit_cluster_init(fixture.client, &fixture.error));
    assert_fails(caskit_cluster_change(fixture.client, ENDPOINT, NULL, NULL, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, ENDPOINT);
    assert_int_equal(lookups_of_other_names, 0);
}

static void names_that_only_resemble_one_are_taken(void **state) {
    test_client(&CASKIT_CLIENT_OPTIONS(.servers =
                                           "shop.abc123.0001.cache.test,cfg.test,a.cfgs.test,"
                                           "/run/app.cfg.d/socket"),
                NULL);
}

static char findings[4096];

static void keep_finding(void *context, const caskit_finding *finding) {
    static const char *const levels[] = {"ok", "note", "unfit"};
    size_t used = strlen(findings);
    snprintf(findings + used, sizeof findings - used, "%s %s: %s; %s\n", finding->check,
             levels[finding->level], finding->detail, finding->advice);
}

/* NAME has 127.0.0.1, where `first` listens, and the other address. Both transports must agree. */
static void assert_finding(const server *first, const char *other_address, const char *expected,
                           const char *unexpected) {
    char list[64];
    snprintf(list, sizeof list, NAME "%s", strchr(first->address, ':'));
    for (size_t i = 0; i < 2 * COUNT(transports); i++) {
        addresses_of_name[i % 2] = "127.0.0.1";
        addresses_of_name[1 - i % 2] = other_address;
        caskit_client *client = test_client(
            &CASKIT_CLIENT_OPTIONS(.servers = list, .transport = transports[i / 2]), NULL);
        findings[0] = '\0';
        assert_ok(caskit_doctor_examine(client, 0, keep_finding, NULL, &fixture.error));
        assert_contains(findings, expected);
        assert_null(strstr(findings, unexpected));
    }
}

static void a_name_for_two_servers_is_unfit(void **state) {
    server first;
    server_start_tcp(&first, "");
    /* A second listener shows when the server is up. */
    char ready[32];
    snprintf(ready, sizeof ready, "127.0.0.1:%u", free_port());
    pid_t second =
        process_start("memcached %s -t 1 -U 0 -l 127.0.0.2%s,%s", geteuid() == 0 ? "-u root" : "",
                      strchr(first.address, ':'), ready);
    require(await_listener(second, ready));
    assert_finding(&first, "127.0.0.2", "addresses unfit: the name stands for more than one server",
                   "addresses ok");
    assert_contains(findings, "list each server by a name or an address of its own");
    process_kill(second);
    server_stop(&first);
}

static void two_addresses_of_one_server_are_fit(void **state) {
    server only;
    server_start_tcp(&only, "-l 127.0.0.2");
    assert_finding(&only, "127.0.0.2", "addresses ok: 2 addresses", "unfit");
    server_stop(&only);
}

static void an_address_that_gives_no_answer_is_named(void **state) {
    server only;
    server_start_tcp(&only, "");
    assert_finding(&only, "127.0.0.2", "addresses note: 127.0.0.2 could not be checked", "unfit");
    server_stop(&only);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_configuration_endpoint_is_refused_before_any_lookup),
        TEST(names_that_only_resemble_one_are_taken),
        TEST(a_name_for_two_servers_is_unfit),
        TEST(two_addresses_of_one_server_are_fit),
        TEST(an_address_that_gives_no_answer_is_named),
    };
    return RUN_TESTS(tests, 1);
}
