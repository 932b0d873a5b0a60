#include "commands/limit/access_log.h"

#include <harness/harness.h>

#define NOON "[01/Mar/2024:12:00:00 +0000]"
#define NOON_S 1709294400

static void lines_are_read_as_apache_and_nginx_write_them(void **state) {
    static const char *const lines[] = {
        "c - - " NOON " \"GET / HTTP/1.1\" 200 5",
        "c - - " NOON " \"GET / HTTP/1.1\" 304 -",
        "c - - " NOON " \"GET / HTTP/2.0\" 200 5 \"-\" \"Agent [en] \\\"x\\\"\" \"203.0.113.9\"",
        "c - - " NOON " \"GET /\\\"a\\\\\" 400 5 \"-\" \"-\"",
        "c - - " NOON " \"GET /\\x22] \\x22\" 400 0",
        "c - - " NOON " \"\" 400 0",
        "c - - " NOON " \"-\" 408 -",
        "c - \"\" " NOON " \"GET /\" 401 5",
        "c - two [words] " NOON " \"GET /\" 401 5",
        "c - - [01/Mar/2024:17:45:00 +0545] \"GET /\" 200 5",
        "c - - [29/Feb/2024:23:59:00 -1201] \"GET /\" 200 5",
    };
    for (size_t i = 0; i < COUNT(lines); i++) {
        log_entry entry;
        assert_null(access_log_parse(CASKIT_STR(lines[i]), &entry));
        assert_int_equal(entry.time_s, NOON_S);
        assert_int_equal(entry.client.size, 1);
        assert_memory_equal(entry.client.data, "c", 1);
    }
}

static void other_lines_say_what_is_wrong(void **state) {
    static const char *const cases[][2] = {
        {"2024/03/01 12:00:00 [error] 7#7: open() \"x\" failed", "does not begin"},
        {"c " NOON " \"GET /\" 200 5", "does not begin"},
        {"c - - [30/Feb/2024:12:00:00 +0000] \"GET /\" 200 5", "time"},
        {"c - - [01/Mrz/2024:12:00:00 +0000] \"GET /\" 200 5", "time"},
        {"c - - [01/Mar/1969:12:00:00 +0000] \"GET /\" 200 5", "time"},
        {"c - - " NOON " \"GET /cut", "cut off"},
        {"c - - " NOON " \"GET /\\\"", "cut off"},
        {"site:443 c - - " NOON " \"GET /\" 200 5", "virtual host"},
        {"c - - " NOON " \"GET /\" 200 5\rd - - " NOON " \"GET /\" 200 5", "CR"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        log_entry entry;
        assert_contains(access_log_parse(CASKIT_STR(cases[i][0]), &entry), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(lines_are_read_as_apache_and_nginx_write_them),
        TEST(other_lines_say_what_is_wrong),
    };
    return RUN_TESTS(tests, 0);
}
