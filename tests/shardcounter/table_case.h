/* Short ways to sync the family "likes" with one table in memory, and to read through it. */
#ifndef TESTS_TABLE_CASE_H
#define TESTS_TABLE_CASE_H

#include "counter_case.h"
#include "memory_table.h"

/* Each such test begins with an empty table that can hold many_posts(), and then POST. */
#define TABLE_TEST(function)                                                                       \
    cmocka_unit_test_setup_teardown(function, table_set_up, counter_tear_down)
int table_set_up(void **state);
void empty_table(void);

extern memory_table table;
extern caskit_shardcounter_database database;
#define POST_ROW (table.rows[MAX_POSTS])

/* A handle that tracks changes, and flushes only when it is told to. `client` may be NULL. */
caskit_shardcounter *open_writer(caskit_client *client);

/* Adds to each of the first posts, in one flush. */
void add_to_posts(caskit_shardcounter *likes, size_t count, int64_t delta);
/* Gives post i the bare total i + 1. */
void fill_rows(size_t count);

/* Steps until no work is left, and returns the sums of their reports. */
caskit_shardcounter_synced sync_all(caskit_shardcounter *likes);
caskit_shardcounter_synced sync_step(caskit_shardcounter *likes, caskit_status expected);

/* The total of POST, through the loader. */
int64_t load_post(caskit_shardcounter *likes);

/* Runs `deed` once, when the table next comes to that moment. */
void at_moment(table_moment moment, void (*deed)(void));

#endif
