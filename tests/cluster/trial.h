/* Each init and change waits for 2 s, so these tests run side by side, each in a process and on
 * servers of its own. */
#ifndef TESTS_TRIAL_H
#define TESTS_TRIAL_H

#include <harness/shell.h>

#define RECORD_KEY "ck::cluster:record"

/* In `shell`: the command, with a time-out that a busy machine does not reach. */
#define CASKIT "caskit --timeout 20s "

#define TRIAL(function) cmocka_unit_test_setup_teardown(function, fixture_set_up, trial_tear_down)
#define RUN_TRIALS(tests) run_side_by_side(__FILE__, tests, COUNT(tests))
int trial_tear_down(void **state);
int run_side_by_side(const char *name, const struct CMUnitTest *tests, size_t count);

enum {
    MAX_NODES = 25
};

/* The trial's servers, in the order that they were started. A shell has them as $S0, $S1 and so on.
 */
extern server nodes[MAX_NODES];
void start_nodes(size_t count, const char *flags);
void start_tcp_nodes(size_t count, const char *flags);

/* The addresses of nodes `first` to `last`. It lasts until the next call. */
const char *node_list(size_t first, size_t last);

/* Makes a cluster of the first `count` nodes. */
void init_cluster(size_t count);

/* A test client with that list. */
caskit_client *client_of(const char *servers);

/* Runs a change from node 0, and kills it with SIGKILL once that step has done that many keys. */
void kill_changer(const char *servers, const char *step, uint64_t keys);

/* Carts "0", "1" and so on, each with a quantity of its number plus 1. */
void fill_carts(caskit_client *client, size_t count);
caskit_status read_cart(caskit_client *client, size_t number);
void assert_carts(caskit_client *client, size_t count);

/* Stores values of that size under PREFIX0, PREFIX1 and so on, as far as the server has room. */
void fill_server(const server *node, const char *prefix, size_t count, int size);

size_t count_keys(const server *node, const char *prefix);

#endif
