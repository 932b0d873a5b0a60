#include "sweep.h"

#include <caskit-private/checks.h>
#include <caskit-private/commands.h>

#define RECORD_KEY "ck::cluster:record"

static const ck_key keys[] = {{5, "ck::a"}, {5, "ck::b"}, {5, "ck::c"}, {5, "ck::d"}};

/* So many of the keys were acknowledged. */
static size_t added;

static caskit_status add_keys(caskit_client *client) {
    for (; added < COUNT(keys); added++) {
        ck_request add = {.command = {.verb = CK_ADD, .key = &keys[added], .value = {"1", 1}}};
        ck_call call;
        caskit__call_begin(&call, client);
        caskit__execute_many(&call, &add);
        CK_TRY(caskit__call_end(&call, caskit__request_status(&call, &add, &call.error),
                                &fixture.error));
    }
    return CASKIT_OK;
}

static void check_keys(caskit_client *client) {
    for (size_t i = 0; i < added; i++) {
        ck_buffer value = {0};
        ck_request read = {.command = {.verb = CK_GETS, .key = &keys[i]}, .into = &value};
        ck_call call;
        caskit__call_begin(&call, client);
        caskit__execute_many(&call, &read);
        assert_ok(caskit__call_end(&call, caskit__request_status(&call, &read, &call.error),
                                   &fixture.error));
        require(caskit__bytes_equal(caskit__buffer_bytes(&value), CASKIT_STR("1")));
        caskit__buffer_free(&value);
    }
}

/* It knows one member, and the other has lost its record. */
static caskit_status join_and_mend(caskit_client *founder) {
    added = 0;
    CK_TRY(caskit_cluster_init(founder, &fixture.error));
    server_delete(&fixture.servers[1], RECORD_KEY);
    caskit_client_options options = test_client_options(
        &CASKIT_CLIENT_OPTIONS(.servers = caskit_client_server_name(founder, 0)), NULL);
    caskit_client *client;
    CK_TRY(caskit_client_new(&client, &options, &fixture.error));
    caskit_status status = add_keys(client);
    caskit_client_free(client);
    return status;
}

static void check_the_cluster_serves(caskit_client *client, caskit_status status) {
    assert_ok(caskit_cluster_init(client, &fixture.error));
    check_keys(client);
}

static void a_client_in_a_cluster_survives_each_failed_allocation(void **state) {
    sweep_allocations(join_and_mend, check_the_cluster_serves);
}

static caskit_status shrink(caskit_client *client) {
    return caskit_cluster_change(client, caskit_client_server_name(client, 1), NULL, NULL,
                                 &fixture.error);
}

static caskit_status fill_and_shrink(caskit_client *client) {
    added = 0;
    CK_TRY(caskit_cluster_init(client, &fixture.error));
    CK_TRY(add_keys(client));
    return shrink(client);
}

static void check_the_change_completes(caskit_client *client, caskit_status status) {
    if (added > 0) {
        assert_ok(shrink(client));
        check_keys(client);
    }
}

static void a_change_survives_each_failed_allocation(void **state) {
    sweep_allocations(fill_and_shrink, check_the_change_completes);
}

static caskit_status fill_and_dissolve(caskit_client *client) {
    added = 0;
    CK_TRY(caskit_cluster_init(client, &fixture.error));
    CK_TRY(add_keys(client));
    return caskit_cluster_dissolve(client, NULL, NULL, &fixture.error);
}

static void check_the_keys_stay(caskit_client *client, caskit_status status) {
    caskit_cluster_dissolve(client, NULL, NULL, NULL);
    assert_status(caskit_cluster_show(client, NULL, NULL, NULL, &fixture.error), CASKIT_NOT_FOUND);
    check_keys(client);
}

static void dissolving_survives_each_failed_allocation(void **state) {
    sweep_allocations(fill_and_dissolve, check_the_keys_stay);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_client_in_a_cluster_survives_each_failed_allocation),
        TEST(a_change_survives_each_failed_allocation),
        TEST(dissolving_survives_each_failed_allocation),
    };
    return RUN_TESTS(tests, 2);
}
