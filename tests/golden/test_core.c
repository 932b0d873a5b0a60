#include "golden.h"

#include <caskit-private/commands.h>
#include <caskit-private/hash.h>

#include <string.h>

static const ck_kind kind = {.name = "value", .format = 1};

static ck_key key_of(const caskit_client *client, const char *family, caskit_bytes name) {
    ck_key family_key;
    ck_key key;
    assert_ok(caskit__key_family(&family_key, client, &kind, caskit_str(family), &fixture.error));
    assert_ok(caskit__key_member(&key, &family_key, name, "name", &fixture.error));
    return key;
}

static void keys_are_spelled_as_released(void **state) {
    caskit_client *shop = test_client(&CASKIT_CLIENT_OPTIONS(.key_namespace = "my shop"), NULL);
    assert_string_equal(key_of(fixture.client, "f", CASKIT_STR("")).text, "ck::value:f:");
    ck_key key = key_of(shop, "a:b", (caskit_bytes){"#%\0\r\n\xff~", 7});
    assert_string_equal(key.text, "ck:my%20shop:value:a%3ab:%23%25%00%0d%0a%ff~");

    char letters[66];
    memset(letters, 'a', sizeof letters);
    assert_int_equal(key_of(fixture.client, "f", (caskit_bytes){letters, 65}).size, 12 + 65);
    key = key_of(fixture.client, "f", (caskit_bytes){letters, 66});
    caskit__key_add_number(&key, 0);
    caskit__key_add_number(&key, 0xabc0);
    /* The digest is from sha256sum. */
    assert_string_equal(key.text, "ck::value:f:#"
                                  "ac137fce49837c7c2945f6160d3c0e679e6f40070850420a22bc10e0692cbdc7"
                                  ":0:abc0");
}

/* Lengths up to 33 take each path through the hash's blocks and tail. */
static void hashes_are_as_released(void **state) {
    static const char text[] = "The quick brown fox jumps over th";
    unsigned char bytes[sizeof text][16];
    for (size_t size = 0; size < sizeof text; size++) {
        ck_hash hash = caskit__hash((caskit_bytes){text, size});
        for (size_t i = 0; i < 8; i++) {
            bytes[size][i] = (unsigned char)(hash.low >> 8 * i);
            bytes[size][8 + i] = (unsigned char)(hash.high >> 8 * i);
        }
    }
    assert_golden("hashes", (caskit_bytes){bytes, sizeof bytes});
}

/* These clients never connect. */
static void assert_placement(const char *name, const char *servers) {
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = servers), NULL);
    unsigned char places[256];
    for (size_t i = 0; i < sizeof places; i++) {
        ck_key key = key_of(client, "f", CASKIT_STR("n"));
        caskit__key_add_number(&key, i);
        places[i] = (unsigned char)caskit__server_of(client, &key);
    }
    assert_golden(name, (caskit_bytes){places, sizeof places});
}

static void keys_are_placed_as_released(void **state) {
    assert_placement("placement-hosts", "a.invalid,b.invalid:11211,c.invalid:11212,[::1]:1");
    assert_placement("placement-sockets", "/nonexistent/a,/nonexistent/b,/nonexistent/c");
}

static caskit_status write_text(void *text, const caskit_value *current, caskit_change *change) {
    if (text) {
        caskit_change_write(change, caskit_str(text), 60000);
    } else {
        caskit_change_delete(change);
    }
    return CASKIT_OK;
}

static void put(caskit_client *client, const char *text) {
    caskit_values *values;
    assert_ok(caskit_values_open(&values, client, "f", NULL, &fixture.error));
    assert_ok(
        caskit_update(values, CASKIT_STR("n"), write_text, (void *)text, NULL, &fixture.error));
    caskit_values_close(values);
}

static void envelopes_are_written_as_released(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *first = golden_client(&clock);
    caskit_client *second = golden_client(&clock);
    put(first, "one");
    assert_golden_value("value-new", "ck::value:f:n");
    put(second, NULL);
    assert_golden_value("value-deleted", "ck::value:f:n");
    put(first, "two");
    put(first, "three");
    assert_golden_value("value-reborn", "ck::value:f:n");
}

static caskit_status expect_text(void *text, const caskit_value *current, caskit_change *change) {
    assert_int_equal(current->bytes.size, strlen(text));
    assert_memory_equal(current->bytes.data, text, current->bytes.size);
    return CASKIT_OK;
}

static caskit_update_result read_back(const char *name, const char *text) {
    test_clock clock = TEST_CLOCK();
    golden_plant(name, "ck::value:f:n");
    caskit_values *values;
    caskit_update_result result = CASKIT_UPDATE_RESULT();
    assert_ok(caskit_values_open(&values, golden_client(&clock), "f", NULL, &fixture.error));
    assert_ok(
        caskit_update(values, CASKIT_STR("n"), expect_text, (void *)text, &result, &fixture.error));
    caskit_values_close(values);
    return result;
}

static void released_envelopes_are_read(void **state) {
    caskit_update_result first = read_back("value-new", "one");
    caskit_update_result reborn = read_back("value-reborn", "three");
    assert_int_equal(first.version, 1);
    assert_int_equal(read_back("value-deleted", "").version, 0);
    assert_int_equal(reborn.version, 2);
    assert_int_equal(reborn.incarnation, first.incarnation + 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(keys_are_spelled_as_released), TEST(hashes_are_as_released),
        TEST(keys_are_placed_as_released),  TEST(envelopes_are_written_as_released),
        TEST(released_envelopes_are_read),
    };
    return RUN_TESTS(tests, 1);
}
