/* Short ways to work on the counter "post" of the family "likes". */
#ifndef TESTS_COUNTER_CASE_H
#define TESTS_COUNTER_CASE_H

#include <harness/harness.h>

#include <caskit/shardcounter.h>

#define POST CASKIT_STR("post")
#define BASE_KEY "ck::count:likes:post"
#define OPTIONS(...) (&CASKIT_SHARDCOUNTER_OPTIONS(__VA_ARGS__))

/* A NULL client gives a new one. The handle is closed by close_all. */
caskit_shardcounter *open_likes(caskit_client *client, const caskit_shardcounter_options *options);
void close_all(void);

/* Closes the test's handles before the harness frees their clients. */
#define COUNTER_TEST(function)                                                                     \
    cmocka_unit_test_setup_teardown(function, fixture_set_up, counter_tear_down)
int counter_tear_down(void **state);

void add(caskit_shardcounter *likes, int64_t delta);
/* These take any answer, flagged or not found too, and no failure. */
caskit_shardcounter_total get(caskit_shardcounter *likes);
caskit_shardcounter_total merge(caskit_shardcounter *likes);
caskit_shardcounter_total get_merged(caskit_shardcounter *likes);
caskit_shardcounter_total restore(caskit_shardcounter *likes, int64_t seed, uint64_t epoch,
                                  uint64_t incarnation);

#define assert_total(found, expected_status, expected_total)                                       \
    check_total(found, expected_status, expected_total, __FILE__, __LINE__)
void check_total(caskit_shardcounter_total found, caskit_status status, int64_t total,
                 const char *file, int line);

/* Over all servers. */
uint64_t sum_of_stat(const char *name);

/* Returns whether the key was there. */
bool evict(const char *key);

/* A hidden server keeps its values, and new clients cannot connect to it. */
void hide_server(const server *hidden);
void show_server(const server *hidden);

/* "post0", "post1" and so on, lent until the program ends. */
enum {
    MAX_POSTS = 2500
};
const caskit_bytes *many_posts(void);

#endif
