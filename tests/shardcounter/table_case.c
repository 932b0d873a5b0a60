#include "table_case.h"

#include <string.h>

memory_table table;
caskit_shardcounter_database database;

void empty_table(void) {
    static caskit_bytes names[MAX_POSTS + 1];
    static memory_row rows[MAX_POSTS + 1];
    memcpy(names, many_posts(), MAX_POSTS * sizeof *names);
    names[MAX_POSTS] = POST;
    memset(rows, 0, sizeof rows);
    table = (memory_table){.names = names, .rows = rows, .size = COUNT(rows)};
    database = memory_database(&table);
}

int table_set_up(void **state) {
    empty_table();
    return fixture_set_up(state);
}

caskit_shardcounter *open_writer(caskit_client *client) {
    return open_likes(client, OPTIONS(.track_changes = 1, .buffer_ms = 600000));
}

void add_to_posts(caskit_shardcounter *likes, size_t count, int64_t delta) {
    for (size_t i = 0; i < count; i++) {
        assert_ok(caskit_shardcounter_add_buffered(likes, table.names[i], delta, &fixture.error));
    }
    assert_ok(caskit_shardcounter_flush(likes, NULL, &fixture.error));
}

void fill_rows(size_t count) {
    for (size_t i = 0; i < count; i++) {
        table.rows[i] = (memory_row){.exists = true, .total = (int64_t)i + 1};
    }
}

caskit_shardcounter_synced sync_step(caskit_shardcounter *likes, caskit_status expected) {
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    assert_status(caskit_shardcounter_sync(likes, &database, NULL, &synced, &fixture.error),
                  expected);
    return synced;
}

caskit_shardcounter_synced sync_all(caskit_shardcounter *likes) {
    caskit_shardcounter_synced sum = {.more = 1};
    for (int steps = 0; sum.more; steps++) {
        require(steps < 20);
        caskit_shardcounter_synced step = sync_step(likes, CASKIT_OK);
        sum.changed += step.changed;
        sum.swept += step.swept;
        sum.written += step.written;
        sum.lost += step.lost;
        sum.refused += step.refused;
        sum.more = step.more;
    }
    return sum;
}

int64_t load_post(caskit_shardcounter *likes) {
    caskit_bytes name = POST;
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    assert_ok(caskit_shardcounter_get_or_load(likes, &database, &name, 1, &total, &fixture.error));
    assert_int_equal(total.status, CASKIT_OK);
    return total.total;
}

static table_moment planned_moment;
static void (*planned_deed)(void);

static caskit_status do_planned_deed(table_moment moment) {
    if (moment == planned_moment) {
        table.on_moment = NULL;
        planned_deed();
    }
    return CASKIT_OK;
}

void at_moment(table_moment moment, void (*deed)(void)) {
    planned_moment = moment;
    planned_deed = deed;
    table.on_moment = do_planned_deed;
}
