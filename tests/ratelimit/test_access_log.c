#include "commands/limit/log/access_log.h"

#include <harness/harness.h>

#include <stdio.h>

#define NOON "[01/Mar/2024:12:00:00 +0000]"
#define NOON_MS INT64_C(1709294400000)
#define REST " - - " NOON " \"GET /\" 200 5"
#define V4 "198.51.100.7"
#define V6 "2001:db8::7"
#define JSON_LOG ((access_log){.json = {.client_key = "a.b", .time_key = "ts"}})

static void assert_request(access_log *log, const char *line, const char *client, int64_t time_ms) {
    log_entry entry;
    const char *fault = "it is filler";
    if (access_log_parse(log, CASKIT_STR(line), &entry, &fault) != LOG_REQUEST) {
        fail_test(__FILE__, __LINE__, "%s: %s", line, fault);
    }
    if (!log_text_is(entry.client, client) || entry.time_ms != time_ms) {
        fail_test(__FILE__, __LINE__, "%s: gave '%.*s' at %lld", line,
                  (int)log_text_size(entry.client), entry.client.start, (long long)entry.time_ms);
    }
    access_log_clear(log);
}

static void assert_unreadable(access_log *log, const char *line, const char *cause) {
    log_entry entry;
    const char *fault = line;
    log_line_kind kind = access_log_parse(log, CASKIT_STR(line), &entry, &fault);
    assert_contains(fault ? fault : line, cause);
    assert_int_equal(kind, LOG_UNREADABLE);
    access_log_clear(log);
}

static void assert_filler(access_log *log, const char *line) {
    log_entry entry;
    const char *fault;
    assert_int_equal(access_log_parse(log, CASKIT_STR(line), &entry, &fault), LOG_IGNORED);
}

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
        "c - [02/Mar/2024:12:00:00 +0000] " NOON " \"GET /\" 401 5",
        "c ident user " NOON " \"GET /\" 200 5",
        "c - - " NOON " shop.example \"GET /\" 200 5",
        "c - - [2024-03-01T13:00:00+01:00] \"GET /\" 200 5",
        "c - - [01/Mar/2024 12:00:00] \"GET /\" 200 -",
        "shop.example:443 c" REST,
        " \xef\xbb\xbf"
        "c" REST "\r",
    };
    for (size_t i = 0; i < COUNT(lines); i++) {
        assert_request(&(access_log){0}, lines[i], "c", NOON_MS);
    }
}

static void the_client_is_found_among_hosts_proxies_and_ports(void **state) {
    static const char *const cases[][2] = {
        {V4 ", 10.0.0.1" REST, V4},
        {V4 ",10.0.0.1" REST, V4},
        {"\"" V4 ":80, 10.0.0.1\"" REST, V4},
        {V4 ", 10.0.0.1 10.0.0.2" REST, V4},
        {"shop.example:80 \"" V4 ", 10.0.0.1\" 10.0.0.2" REST, V4},
        {"unknown, 10.0.0.1" REST, "unknown"},
        {V4 ":50001" REST, V4},
        {"[" V6 "]:50003" REST, V6},
        {"[fe80::1%eth0]:80" REST, "fe80::1%eth0"},
        {V6 ":443" REST, V6 ":443"},
        {"shop:42" REST, "shop:42"},
        {"shop.example:443 " V4 REST, V4},
        {"shop.example " V6 ", 10.0.0.1" REST, V6},
        {"10.0.0.5:80 " V4 REST, V4},
        {"shop.example " V4 " - " NOON " \"GET /\" 200 5", V4},
        {V4 " shop.example" REST, V4},
        {V4 " - [" V4 "]" REST, V4},
        {"Mar  1 12:00:00 web nginx[7]: " V4 REST, V4},
        {"web-1  | " V4 REST, V4},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_request(&(access_log){0}, cases[i][0], cases[i][1], NOON_MS);
    }
}

static void load_balancers_lines_are_read(void **state) {
    static const char *const cases[][2] = {
        {"Mar  1 12:00:01 lb haproxy[7]: " V4 ":5000 [01/Mar/2024:12:00:00.250] web~ app/one "
         "0/0/1/2/3 200 5 - - ---- 1/1/0/0/0 0/0 {[02/Mar/2024:12:00:00.000]} \"GET / HTTP/1.1\"",
         V4},
        {V6 ":5000 [01/Mar/2024:12:00:00.250] db pool/one 0/0/9 212 -- 1/1/0/0/0 0/0", V6},
        {"h2 2024-03-01T12:00:00.250999Z app/shop/1 " V6 ":5000 - -1 -1 -1 503 \"GET /\"", V6},
        {"2024-03-01T12:00:00.250000Z shop " V4 ":5000 10.0.0.1:80 0.1 200 \"GET /\"", V4},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_request(&(access_log){0}, cases[i][0], cases[i][1], NOON_MS + 250);
    }
}

static void w3c_columns_follow_the_latest_fields_line(void **state) {
    access_log log = {0};
    assert_filler(&log, "#Software: a server");
    assert_filler(&log, "#Fields: date time s-ip c-ip sc-status");
    assert_request(&log, "2024-03-01 12:00:00 10.0.0.1 " V4 " 200", V4, NOON_MS);
    assert_unreadable(&log, "2024-03-01 12:00:00 10.0.0.1 198.51.10", "fewer columns");
    assert_unreadable(&log, "2024-03-01 12:00:00 10.0.0.1 GET 200", "not an address");
    assert_unreadable(&log, "03/01/24 12:00:00 10.0.0.1 " V4 " 200", "date and time");
    assert_filler(&log, "#Fields: c-ip time date");
    assert_request(&log, V6 "\t12:00:00\t2024-03-01", V6, NOON_MS);
    assert_filler(&log, "#Fields: time c-ip");
    assert_unreadable(&log, "12:00:00 " V4, "lacks date");
}

static void json_times_are_dates_or_numbers_in_any_unit(void **state) {
    static const char *const times[] = {
        "1709294400.123",
        "1709294400.1239",
        "1.709294400123e9",
        "\"1709294400.123\"",
        "1709294400123",
        "1709294400123456",
        "1709294400123456789",
        "\"2024-03-01T12:00:00.123456789Z\"",
        "\"2024-03-01T07:00:00,123-05\"",
        "\"2024-03-01 17:30:00.123 +0530\"",
        "\"2024-03-01 12:00:00.123 UTC\"",
        "\"20240301T120000.123Z\"",
        "\"01/Mar/2024:12:00:00.123 +0000\"",
    };
    for (size_t i = 0; i < COUNT(times); i++) {
        char line[128];
        snprintf(line, sizeof line, "{\"a\":{\"b\":\"c\"},\"ts\":%s}", times[i]);
        assert_request(&JSON_LOG, line, "c", NOON_MS + 123);
    }
}

static void json_clients_are_found_by_path(void **state) {
    static const char *const cases[][2] = {
        {"{\"ts\":1,\"a\":{\"b\":\"\\u0063\"}}", "c"},
        {"{\"ts\":1,\"a.b\":\"c\",\"a\":1}", "c"},
        {"{\"ts\":1,\"a.b\":9007199254740993}", "9007199254740993"},
        {"{\"ts\":1,\"a.b\":\"c\",\"trace\":123456789012345678901234567890}", "c"},
        {"{\"ts\":1,\"a.b\":\"" V4 ":80, 10.0.0.1\"}", V4},
        {"{\"ts\":1,\"a.b\":123456789012345678901234567890}", "123456789012345678901234567890"},
        {"{\"ts\":1,\"took\":NaN,\"q\":\"\\ud83d\",\"agent\":\"caf\xe9\",\"a.b\":\"c\"}", "c"},
        {"{\"ts\":1,\"a.b\":\"Doe, Jo:42\"}", "Doe, Jo:42"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_request(&JSON_LOG, cases[i][0], cases[i][1], 1000);
    }
    assert_request(&(access_log){.json = {.client_key = "a.1.b", .time_key = "ts"}},
                   "{\"ts\":1,\"a\":[0,{\"b\":\"c\"}]}", "c", 1000);
}

static void other_json_says_what_is_wrong(void **state) {
    static const char *const cases[][2] = {
        {"{\"ts\":1,\"a\":{\"bb\":\"c\"}}", "'a.b' is missing"},
        {"{\"ts\":1,\"a\":\"b\"}", "'a.b' is missing"},
        {"{\"ts\":1,\"a.b\":\"\"}", "empty"},
        {"{\"ts\":1,\"a.b\":[\"c\"]}", "not a string"},
        {"{\"ts\":1,\"a.b\":\"\\ud83d\"}", "half a surrogate pair"},
        {"{\"ts\":null,\"a.b\":\"c\"}", "'ts' is missing"},
        {"{\"ts\":-1,\"a.b\":\"c\"}", "neither a time"},
        {"{\"ts\":1e300,\"a.b\":\"c\"}", "neither a time"},
        {"{\"ts\":\"01/02/2024 12:00:00\",\"a.b\":\"c\"}", "neither a time"},
        {"{\"ts\":1,\"a.b\":\"c", "not a whole JSON object"},
        {"[{\"ts\":1,\"a.b\":\"c\"}]", "one object on each line"},
        {"17", "not an object"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_unreadable(&JSON_LOG, cases[i][0], cases[i][1]);
    }
}

static void other_lines_say_what_is_wrong(void **state) {
    static const char *const cases[][2] = {
        {"2024/03/01 12:00:00 [error] 7#7: open() \"x\" failed", "error log"},
        {"c " NOON " \"GET /\" 200 5", "does not begin"},
        {"c - - [30/Feb/2024:12:00:00 +0000] \"GET /\" 200 5", "time"},
        {"c - - [01/Mrz/2024:12:00:00 +0000] \"GET /\" 200 5", "time"},
        {"c - - [01/Mar/1969:12:00:00 +0000] \"GET /\" 200 5", "time"},
        {"c - - " NOON " \"GET /cut", "cut off"},
        {"c - - " NOON " \"GET /\\\"", "cut off"},
        {V4 " 10.0.0.1" REST, "two addresses"},
        {"{\"log\":\"c - - " NOON " \"GET /\" 200 5\"}", "--client-key"},
        {"[2024-03-01T12:00:00.000Z] \"GET / HTTP/1.1\" 200 - 0 5", "Envoy"},
        {"2024-03-01 12:00:00 10.0.0.1 GET / " V4, "#Fields:"},
        {"Mar  1 12:00:00 lb haproxy[7]: Connect from " V4 ":5000 to 10.0.0.1:80", "httplog"},
        {V4 ":5000 [01/Mar/2024:12:00:00.250] web/1: SSL handshake failure", "failed connection"},
        {"c - - " NOON " \"GET /\" 200 5\rd - - " NOON " \"GET /\" 200 5", "CR"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_unreadable(&(access_log){0}, cases[i][0], cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(lines_are_read_as_apache_and_nginx_write_them),
        TEST(the_client_is_found_among_hosts_proxies_and_ports),
        TEST(load_balancers_lines_are_read),
        TEST(w3c_columns_follow_the_latest_fields_line),
        TEST(json_times_are_dates_or_numbers_in_any_unit),
        TEST(json_clients_are_found_by_path),
        TEST(other_json_says_what_is_wrong),
        TEST(other_lines_say_what_is_wrong),
    };
    return RUN_TESTS(tests, 0);
}
