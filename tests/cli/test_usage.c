/* Arguments, help and the manual page. */
#include <harness/shell.h>

#define EACH_COMMAND "caskit --help | sed -n '/^Commands:/,/^$/p' | grep '^  ' | cut -c3-19 | "

static void options_may_come_anywhere_until_two_dashes(void **state) {
    assert_prints(shell("caskit --namespace=a limit --timeout 20s hit api --rule 9/1h -- --json"),
                  0, "allowed\t8\t0\n");
    assert_prints(shell("caskit limit hit --rule=9/1h --namespace a -- api --json"), 0,
                  "allowed\t7\t0\n");
    assert_prints(shell("caskit limit hit --rule=9/1h -- api --json"), 0, "allowed\t8\t0\n");
    assert_prints(shell("caskit limit hit api -5 --rule 9/1h"), 0, "allowed\t8\t0\n");
}

static void the_servers_option_wins_over_the_variable(void **state) {
    assert_warns(shell("caskit limit reset a b --servers $PWD/option"), 3, "/option");
    assert_warns(shell("CASKIT_SERVERS=a,,b caskit limit reset a b"), 2, "entry 2");
}

static void slips_get_a_suggestion(void **state) {
    assert_warns(shell("caskit limt hit"), 2, "did you mean 'limit'?");
    assert_warns(shell("caskit limit hti"), 2, "did you mean 'limit hit'?");
    assert_warns(shell("caskit docter"), 2, "did you mean 'doctor'?");
    assert_warns(shell("caskit limit hit a b --rules 1/1s"), 2, "did you mean '--rule'?");
    assert_warns(shell("caskit frobnicate"), 2, "'caskit --help' lists them");
}

static void wrong_usage_says_what_is_right(void **state) {
    assert_warns(shell("caskit"), 2, "Commands:");
    assert_warns(shell("caskit limit"), 2, "limit replay");
    assert_warns(shell("caskit limit reset a"), 2, "usage: caskit limit reset NAME SUBJECT");
    assert_warns(shell("caskit limit reset a b c"), 2, "too many");
    assert_warns(shell("caskit limit reset a b --timeout"), 2, "needs a value");
    assert_warns(shell("caskit limit reset a b --timeout 0s"), 2, "at least 1ms");
    assert_warns(shell("caskit limit reset a b --json=no"), 2, "takes no value");
    assert_warns(shell("caskit limit reset a b --namespace x --namespace y"), 2, "twice");
}

static void the_version_is_the_librarys(void **state) {
    assert_contains(shell("caskit --version")->out, caskit_version());
}

static void every_command_has_help_with_its_own_example(void **state) {
    assert_prints(shell(EACH_COMMAND "while read -r name; do caskit $name --help | "
                                     "sed -n '/^Example:/,$p' | grep -q \"caskit $name\" || "
                                     "echo \"$name\"; done"),
                  0, "");
}

static void the_manual_has_every_command(void **state) {
    assert_prints(shell("caskit manual >page; " EACH_COMMAND
                        "while read -r name; do grep -qF \"&$name \" page || echo \"$name\"; done"),
                  0, "");
}

static void output_to_a_closed_stream_never_reaches_a_server(void **state) {
    server_set(&fixture.servers[0], "canary", "1", 1);
    assert_warns(shell("echo 'delete canary' | caskit dedup d --create --capacity 9 >&-"), 5,
                 "cannot write");
    assert_warns(shell("caskit dedup d <&-"), 2, "Bad file descriptor");
    assert_non_null(server_with("canary"));
}

static void a_short_command_loads_no_large_library(void **state) {
    assert_prints(shell("LD_DEBUG=libs caskit counter add a >/dev/null 2>log; "
                        "grep -Eo 'init: .*lib(memcached|pq|archive|microhttpd)[.]' log | "
                        "sed 's,.*/,,'"),
                  0, "libmemcached.\n");
}

/* The rest of the path stays, since a user without root has the other libraries there. */
#define WITH_BAD_LIBRARIES "LD_LIBRARY_PATH=bad:$LD_LIBRARY_PATH "

static void a_library_that_cannot_be_loaded_is_named(void **state) {
    assert_prints(shell("mkdir bad; cd bad; touch libpq.so.5 libarchive.so.13 libmicrohttpd.so.12"),
                  0, "");
    assert_warns(shell("echo a | xz | " WITH_BAD_LIBRARIES "caskit counter feed"), 2,
                 "libarchive.so.13");
    assert_warns(shell(WITH_BAD_LIBRARIES "caskit serve --listen $PWD/socket --limit a=1/1s"), 3,
                 "libmicrohttpd.so.12");
    assert_warns(shell(WITH_BAD_LIBRARIES "caskit counter sync --table t "
                                          "--database postgresql:///name?host=$PWD"),
                 2, "libpq");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(options_may_come_anywhere_until_two_dashes),
        TEST(the_servers_option_wins_over_the_variable),
        TEST(slips_get_a_suggestion),
        TEST(wrong_usage_says_what_is_right),
        TEST(the_version_is_the_librarys),
        TEST(every_command_has_help_with_its_own_example),
        TEST(the_manual_has_every_command),
        TEST(output_to_a_closed_stream_never_reaches_a_server),
        TEST(a_short_command_loads_no_large_library),
        TEST(a_library_that_cannot_be_loaded_is_named),
    };
    return RUN_TESTS(tests, 1);
}
