#include "id_case.h"

static caskit_idgen *handles[256];
static size_t handle_count;

int id_tear_down(void **state) {
    while (handle_count > 0) {
        caskit_idgen_close(handles[--handle_count]);
    }
    return fixture_tear_down(state);
}

caskit_idgen *open_ids(caskit_client *client, const caskit_idgen_options *options) {
    require(handle_count < COUNT(handles));
    assert_ok(caskit_idgen_open(&handles[handle_count], client, "orders", options, &fixture.error));
    return handles[handle_count++];
}

uint64_t next_id(caskit_idgen *ids) {
    uint64_t id = 0;
    assert_ok(caskit_idgen_next(ids, &id, &fixture.error));
    return id;
}

caskit_status refusal_of(caskit_idgen *ids) {
    uint64_t id = 1;
    caskit_status status = caskit_idgen_next(ids, &id, &fixture.error);
    assert_int_equal(id, 0);
    return status;
}

caskit_status take_from_counter(void *counter, uint64_t count, uint64_t *first,
                                caskit_error *error) {
    *first = atomic_fetch_add((_Atomic uint64_t *)counter, count);
    return CASKIT_OK;
}
