/* The parts of core that need no server. */
#include <harness/harness.h>

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/servers.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static caskit_status try_servers(const char *servers) {
    caskit_client *client;
    caskit_status status =
        caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &fixture.error);
    assert_int_equal(client == NULL, status != CASKIT_OK);
    caskit_client_free(client);
    return status;
}

static void server_lists_are_read_in_every_form(void **state) {
    caskit_client *client = test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = "a, b.example:1 ,[::1],[::1]:9,/run/m s"), NULL);
    const char *names[] = {"a:11211", "b.example:1", "[::1]:11211", "[::1]:9", "/run/m s"};
    assert_int_equal(caskit_client_server_count(client), COUNT(names));
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_string_equal(caskit_client_server_name(client, i), names[i]);
    }
    assert_null(caskit_client_server_name(client, COUNT(names)));
}

static void a_malformed_server_list_names_its_fault(void **state) {
    static const char *const cases[][2] = {
        {"", "entry 1"},          {"a,,b", "entry 2"},   {",a", "empty"},
        {"a:", "port"},           {"a:0", "port"},       {"a:65536", "port"},
        {"a:1:2", "port"},        {"::1", "[ipv6]"},     {"[::1", "[ipv6]"},
        {"a; ,b", "entry 2"},     {"./m", "absolute"},   {"a,a:11211", "twice"},
        {"tcp://a:1", "neither"}, {"a\001", "not host"}, {"a,tls://a", "twice"},
        {"tls:///m", "socket"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_fails(try_servers(cases[i][0]), CASKIT_INVALID_ARGUMENT, cases[i][1]);
    }
    char list[1024] = "h0";
    for (int i = 1; i < CASKIT_MAX_SERVERS; i++) {
        sprintf(list + strlen(list), ",h%d", i);
    }
    assert_ok(try_servers(list));
    sprintf(list + strlen(list), ",more");
    assert_fails(try_servers(list), CASKIT_INVALID_ARGUMENT, "over 100");
    memset(list, '/', 200);
    list[200] = '\0';
    assert_fails(try_servers(list), CASKIT_INVALID_ARGUMENT, "too long");
}

static void durations_need_a_whole_number_and_a_unit(void **state) {
    static const struct {
        const char *text;
        uint64_t ms;
    } good[] = {
        {"250ms", 250}, {"10s", 10000}, {"5m", 300000}, {"2h", 7200000}, {"31d", 2678400000}};
    uint64_t ms;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_ok(caskit_duration_parse(&ms, CASKIT_STR(good[i].text), &fixture.error));
        assert_int_equal(ms, good[i].ms);
    }
    static const char *const bad[] = {"", "10", "s", "-1s", "1.5s", "1 s", "1S", "1m30s"};
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_fails(caskit_duration_parse(&ms, CASKIT_STR(bad[i]), &fixture.error),
                     CASKIT_INVALID_ARGUMENT, "not a duration");
    }
    static const char *const huge[] = {"36526d", "18446744073709551617ms"};
    for (size_t i = 0; i < COUNT(huge); i++) {
        assert_fails(caskit_duration_parse(&ms, CASKIT_STR(huge[i]), &fixture.error),
                     CASKIT_INVALID_ARGUMENT, "100 years");
    }
}

static void older_and_newer_structs_are_accepted(void **state) {
    struct {
        caskit_client_options known;
        uint64_t added;
    } newer = {.known = {.struct_size = sizeof newer, .servers = "a"}};
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = "a"), NULL);
    caskit_client *other;
    assert_ok(caskit_client_new(&other, &newer.known, &fixture.error));
    caskit_client_free(other);
    newer.added = 1;
    assert_fails(caskit_client_new(&other, &newer.known, &fixture.error), CASKIT_INVALID_ARGUMENT,
                 "does not know");

    caskit_counts older = {.struct_size = offsetof(caskit_counts, errors), .calls = 7, .errors = 7};
    assert_ok(caskit_client_counts(client, &older, &fixture.error));
    assert_int_equal(older.calls, 0);
    assert_int_equal(older.errors, 7);
}

static void the_longest_key_fits(void **state) {
    char part[300] = "";
    memset(part, 'x', sizeof part - 1);
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = "a", .key_namespace = part), NULL);
    ck_key family;
    ck_key key;
    assert_ok(caskit__key_family(&family, client, &(ck_kind){.name = "8letters", .format = 1},
                                 CASKIT_STR(part), &fixture.error));
    assert_ok(caskit__key_member(&key, &family, (caskit_bytes){part, 65}, "name", &fixture.error));
    caskit__key_add_number(&key, UINT64_MAX);
    caskit__key_add_number(&key, UINT64_MAX);
    assert_int_equal(strlen(key.text), key.size);
    assert_in_range(key.size, 240, CK_MAX_KEY_SIZE);
}

static void the_codec_reads_what_it_wrote_and_nothing_shorter(void **state) {
    ck_buffer out = {0};
    caskit__pack_array(&out, 4);
    caskit__pack_int(&out, INT64_MIN);
    caskit__pack_int(&out, INT64_MAX);
    caskit__pack_uint(&out, UINT64_MAX);
    caskit__pack_bytes(&out, CASKIT_STR("abc"));
    size_t whole = out.size;
    caskit__pack_nil(&out);
    for (size_t size = 0; size <= out.size; size++) {
        ck_reader reader = caskit__reader((caskit_bytes){out.data, size});
        caskit__read_tuple(&reader, 4);
        bool same = caskit__read_int(&reader) == INT64_MIN &&
                    caskit__read_int(&reader) == INT64_MAX &&
                    caskit__read_uint(&reader, UINT64_MAX) == UINT64_MAX &&
                    caskit__bytes_equal(caskit__read_bytes(&reader, 3), CASKIT_STR("abc"));
        assert_int_equal(same, size >= whole);
        assert_int_equal(caskit__read_complete(&reader), size == whole);
    }
    caskit__buffer_free(&out);
}

static void pairs_are_packed_and_read_as_their_numbers_would_be(void **state) {
    static const uint64_t numbers[] = {0, UINT32_MAX, UINT64_MAX, 1, 2, UINT64_C(1) << 32, 3, 4};
    ck_buffer at_once = {0};
    ck_buffer singly = {0};
    caskit__pack_wide_pairs(&at_once, numbers, COUNT(numbers) / 2);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        (i % 2 ? caskit__pack_wide32 : caskit__pack_wide64)(&singly, numbers[i]);
    }
    require(caskit__bytes_equal(caskit__buffer_bytes(&at_once), caskit__buffer_bytes(&singly)));
    for (size_t size = 0; size <= at_once.size; size++) {
        ck_reader reader = caskit__reader((caskit_bytes){at_once.data, size});
        uint64_t read[COUNT(numbers)];
        caskit__read_pairs(&reader, read, COUNT(numbers) / 2);
        assert_int_equal(caskit__read_complete(&reader), size == at_once.size);
        assert_int_equal(memcmp(read, numbers, sizeof read) == 0, size == at_once.size);
    }
    caskit__buffer_free(&at_once);
    caskit__buffer_free(&singly);
}

static void lists_as_hosting_services_give_them_name_the_same_servers(void **state) {
    static const char *const lists[] = {
        "a:11211;b:11211",
        "a:11211 b:11211",
        "a\r\n\tb\r\n",
        " a ; b ; ",
        "a,b,",
        "memcached://a:11211,memcached://b:11211",
        "MEMCACHED://a/ memcached://b:11211/",
    };
    for (size_t i = 0; i < COUNT(lists); i++) {
        caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = lists[i]), NULL);
        assert_int_equal(caskit_client_server_count(client), 2);
        assert_string_equal(caskit_client_server_name(client, 0), "a:11211");
        assert_string_equal(caskit_client_server_name(client, 1), "b:11211");
    }
    caskit_client *sockets =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = "/run/a b /run/c@1;/run/d;"), NULL);
    assert_int_equal(caskit_client_server_count(sockets), 3);
    assert_string_equal(caskit_client_server_name(sockets, 0), "/run/a b");
    assert_string_equal(caskit_client_server_name(sockets, 2), "/run/d");
}

static void a_password_in_a_server_list_is_refused_and_not_shown(void **state) {
    static const char *const lists[] = {"memcached://me:secret@a:1", "me:secret@a",
                                        "a,me:secret,;/ @b"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        assert_fails(try_servers(lists[i]), CASKIT_INVALID_ARGUMENT, "CASKIT_PASSWORD");
        assert_null(strstr(fixture.error.message, "secret"));
    }
}

static void numbers_of_each_length_are_written_as_printf_would(void **state) {
    uint64_t power = 1;
    for (int zeros = 0; zeros < 20; zeros++, power *= 10) {
        const uint64_t numbers[] = {power - 1, power, UINT64_MAX / power};
        for (size_t i = 0; i < COUNT(numbers); i++) {
            char ours[21], theirs[21];
            *caskit__put_uint(ours, numbers[i]) = '\0';
            snprintf(theirs, sizeof theirs, "%" PRIu64, numbers[i]);
            assert_string_equal(ours, theirs);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(server_lists_are_read_in_every_form),
        TEST(a_malformed_server_list_names_its_fault),
        TEST(durations_need_a_whole_number_and_a_unit),
        TEST(older_and_newer_structs_are_accepted),
        TEST(numbers_of_each_length_are_written_as_printf_would),
        TEST(the_longest_key_fits),
        TEST(the_codec_reads_what_it_wrote_and_nothing_shorter),
        TEST(pairs_are_packed_and_read_as_their_numbers_would_be),
        TEST(lists_as_hosting_services_give_them_name_the_same_servers),
        TEST(a_password_in_a_server_list_is_refused_and_not_shown),
    };
    return RUN_TESTS(tests, 0);
}
