/* The list of a server's keys, which changes of a cluster and other modules rely on. */
#include "trial.h"

#include <caskit-private/key_dump.h>

#include <string.h>

static bool has_dump(caskit_client *client, size_t index, caskit_status expected) {
    ck_call call;
    bool has;
    caskit__call_begin(&call, client);
    caskit_status status = caskit__try_key_dump(&call, index, &has);
    assert_int_equal(caskit__call_end(&call, status, NULL), expected);
    return has;
}

static void a_server_with_no_dump_is_told_from_one_that_is_down(void **state) {
    start_nodes(1, "");
    start_nodes(1, "-X");
    start_nodes(1, "-o no_modern");
    start_nodes(1, "");
    caskit_client *client = client_of(node_list(0, 3));
    server_stop(&nodes[3]);
    assert_true(has_dump(client, 0, CASKIT_OK));
    assert_false(has_dump(client, 1, CASKIT_OK));
    assert_false(has_dump(client, 2, CASKIT_OK));
    assert_false(has_dump(client, 3, CASKIT_UNAVAILABLE));
}

static void count_key(void *context, const ck_dumped_key *dumped) {
    ++*(size_t *)context;
}

static size_t count_under(caskit_client *client, const char *prefix) {
    ck_key key = {.size = (uint8_t)strlen(prefix)};
    strcpy(key.text, prefix);
    size_t count = 0;
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_status status = caskit__dump_keys(
        &call, &(ck_key_dump){.prefix = &key, .on_key = count_key, .context = &count});
    assert_ok(caskit__call_end(&call, status, &fixture.error));
    return count;
}

static void only_keys_under_the_prefix_are_listed(void **state) {
    start_nodes(1, "");
    caskit_client *client = client_of(node_list(0, 0));
    fill_carts(client, 50);
    assert_int_equal(count_under(client, "ck::cart"), 50);
    assert_int_equal(count_under(client, "ck::car"), 0);
    assert_carts(client, 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(a_server_with_no_dump_is_told_from_one_that_is_down),
        TRIAL(only_keys_under_the_prefix_are_listed),
    };
    return RUN_TRIALS(tests);
}
