/* A filter named "f" whose items are numbers. */
#ifndef TESTS_FILTER_CASE_H
#define TESTS_FILTER_CASE_H

#include <harness/harness.h>

#include <caskit/bloom.h>

#define NAME CASKIT_STR("f")
#define HEADER_KEY "ck::bloom:f"

/* False positives are too rare in these to meet one. */
#define EXACT(...) CASKIT_BLOOM_SETTINGS(.error_rate = 1e-9, __VA_ARGS__)
#define WINDOWED(items, ms)                                                                        \
    EXACT(.capacity = (items), .kind = CASKIT_BLOOM_WINDOWED, .window_ms = (ms))

/* Use in place of TEST: it closes the handles that the functions below have made. */
#define FILTER_TEST(function)                                                                      \
    cmocka_unit_test_setup_teardown(function, fixture_set_up, filter_tear_down)
int filter_tear_down(void **state);

caskit_bloom *create_filter(caskit_client *client, caskit_bloom_settings settings);
caskit_bloom *open_filter(caskit_client *client, const caskit_bloom_options *options);
caskit_bloom_report report_of(caskit_bloom *filter);

/* How often each answer came. */
typedef struct tally {
    caskit_status status;
    size_t unknown, absent, present, fresh, seen;
} tally;

/* One batch. These assert nothing, so racers can use them. */
tally add_items(caskit_bloom *filter, const caskit_bytes *items, size_t count);
tally check_items(caskit_bloom *filter, const caskit_bytes *items, size_t count);
tally add_range(caskit_bloom *filter, uint64_t first, size_t count);
tally check_range(caskit_bloom *filter, uint64_t first, size_t count);

/* RACERS racers each add the same RACED_ITEMS items, one by one. */
#define RACERS 32
#define RACED_ITEMS 20
void assert_one_winner_each(caskit_bloom *filter, size_t (*run)(size_t, racer_fn, void *));

/* Lent until the next call. */
const char *page_key(const caskit_bloom *filter, uint64_t page);
const char *named_page_key(const char *name, const caskit_bloom *filter, uint64_t page);
void delete_key(const char *key);

/* How many keys the header and its copies take on three servers, if the pages have had that many
 * sizes. Each size has two copies, unless the ports of this run leave a server too few slots. */
size_t header_keys(size_t sizes);
/* Where those copies can be, as can those without padding. */
#define COPY_SLOTS 64

/* On all servers. */
size_t count_keys(void);
uint64_t sum_of_stat(const char *name);

/* Debian's list of about 350,000 distinct words. */
const char *word_list_path(void);

#endif
