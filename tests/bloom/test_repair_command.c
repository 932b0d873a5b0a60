/* `caskit bloom repair` and `caskit bloom union`, on three servers. */
#include "filter_case.h"

#include <harness/shell.h>

#include <pthread.h>

#define CREATE "--create --capacity 20000 --error-rate 1e-9"

static void lose_first_pages(uint64_t count) {
    caskit_bloom *filter = open_filter(fixture.client, NULL);
    for (uint64_t page = 0; page < count; page++) {
        delete_key(page_key(filter, page));
    }
}

static void fill_and_lose_pages(void) {
    assert_prints(shell("seq 20000 > items; caskit dedup f items " CREATE " | wc -l"), 0,
                  "20000\n");
    lose_first_pages(5);
}

static void assert_lost_pages(uint64_t count) {
    assert_int_equal(report_of(open_filter(fixture.client, NULL)).lost_pages, count);
}

/* The server with the header, unless the ring has given it no page. */
static void restart_a_server_with_pages(const caskit_bloom *filter) {
    server *holder = server_with(HEADER_KEY);
    bool has_page = false;
    for (uint64_t page = 0; page < 30; page++) {
        has_page |= server_with(page_key(filter, page)) == holder;
    }
    server_restart(has_page ? holder : server_with(page_key(filter, 0)));
}

/* The worker reads a named pipe, and each step waits for the line that ends its input. */
static void dedup_goes_on_through_a_restart_and_a_repair(void **state) {
    shell("mkfifo in; echo 'upto() { timeout 60 sh -c \"until grep -qx $1 $2; do sleep 0.02; "
          "done\"; }' > lib; { timeout -k 1 120 caskit dedup f " CREATE " --timeout 20s <>in >out "
          "2>errors & echo $! > worker; } </dev/null >/dev/null");
    assert_prints(shell(". ./lib; seq 10000 > in; upto 10000 out"), 0, "");
    restart_a_server_with_pages(open_filter(fixture.client, NULL));
    assert_prints(shell(". ./lib; sleep 0.3; seq 10001 15000 > in; upto 15000 out"), 0, "");
    assert_warns(shell("caskit bloom check f < out"), 4, "'caskit bloom repair'");
    assert_warns(shell("caskit bloom info f"), 4, "'caskit bloom repair'");

    assert_prints(shell("caskit bloom repair f out --timeout 20s | grep -E '^(items|lost)'"), 0,
                  "items\t15000\nlost_pages\t0\n");
    assert_prints(shell(". ./lib; seq 20000 > in; upto 20000 out; kill $(cat worker) && "
                        "seq 20000 | cmp - out"),
                  0, "");
    assert_prints(shell("seq 40000 | caskit bloom check f | uniq -c | xargs"), 1,
                  "20000 present 20000 absent\n");
}

enum {
    BATCH = 200,
    MOST_BATCHES = 20000,
};

typedef struct busy_worker {
    caskit_bloom *filter;
    atomic_bool stops;
    _Atomic uint64_t batches; /* That it has added whole. */
    _Atomic uint64_t falsely_absent;
} busy_worker;

/* Adds the numbers in order, repeats a batch until it succeeds, and checks older items. */
static void *keep_adding(void *argument) {
    busy_worker *self = argument;
    for (int turn = 0; turn < MOST_BATCHES && !self->stops; turn++) {
        self->batches += add_range(self->filter, self->batches * BATCH, BATCH).status == CASKIT_OK;
        if (self->batches > 0) {
            self->falsely_absent +=
                check_range(self->filter, self->batches / 2 * BATCH, BATCH).absent;
        }
        sleep_ms(1);
    }
    return NULL;
}

static void await_batches(const busy_worker *worker, uint64_t more) {
    uint64_t goal = worker->batches + more;
    for (int waits = 0; waits < 6000 && worker->batches < goal; waits++) {
        sleep_ms(10);
    }
}

/* The source is read after the begin, and has the batch that the worker is at. */
static caskit_status repair_beside(caskit_bloom *filter, const busy_worker *worker) {
    caskit_bloom_repair *repair;
    caskit_status status = caskit_bloom_repair_begin(&repair, filter, NULL, &fixture.error);
    uint64_t count = worker->batches + 1;
    await_batches(worker, 1);
    for (uint64_t number = 0; number < count * BATCH && status == CASKIT_OK; number++) {
        status = caskit_bloom_repair_add(repair, &(caskit_bytes){&number, sizeof number}, 1,
                                         &fixture.error);
    }
    status = status ? status : caskit_bloom_repair_finish(repair, NULL, &fixture.error);
    caskit_bloom_repair_free(repair);
    return status;
}

static void a_busy_handle_goes_on_through_a_restart_and_a_repair(void **state) {
    busy_worker worker = {.filter =
                              create_filter(test_client(NULL, NULL), EXACT(.capacity = 50000))};
    pthread_t thread;
    require(pthread_create(&thread, NULL, keep_adding, &worker) == 0);
    await_batches(&worker, 100);
    restart_a_server_with_pages(worker.filter);
    await_batches(&worker, 10);
    caskit_bloom *filter;
    caskit_bloom_report before = CASKIT_BLOOM_REPORT();
    caskit_status status = caskit_bloom_open(&filter, fixture.client, NAME, NULL, &fixture.error);
    status = status ? status : caskit_bloom_info(filter, &before, &fixture.error);
    status = status ? status : repair_beside(filter, &worker);
    uint64_t batches_at_repair = worker.batches;
    await_batches(&worker, 10);
    worker.stops = true;
    pthread_join(thread, NULL);
    caskit_bloom_close(filter);

    assert_ok(status);
    require(before.lost_pages > 0 && worker.batches > batches_at_repair);
    assert_int_equal(worker.falsely_absent, 0);
    uint64_t items = worker.batches * BATCH;
    assert_int_equal(check_range(worker.filter, 0, items).present, items);
    assert_int_equal(add_range(worker.filter, items + BATCH, 5000).fresh, 5000);
}

static void repair_reads_items_as_dedup_does(void **state) {
    fill_and_lose_pages();
    assert_contains(shell("sed 's/.*/{\"id\": \"&\"}/' items | gzip | "
                          "caskit bloom repair f --json-key id --json")
                        ->out,
                    ",\"healed_pages\":5,\"lost_pages\":0}\n");
    lose_first_pages(5);
    shell("{ echo x,id; head -9000 items | sed 's/^/a,/'; } > one.csv; "
          "{ echo id; tail -11000 items; } > two.csv");
    assert_prints(shell("caskit bloom repair f one.csv two.csv --csv-key id | grep ^healed"), 0,
                  "healed_pages\t5\n");
    lose_first_pages(5);
    assert_prints(shell("tr '\\n' '\\0' < items | caskit bloom repair f -z | grep ^healed"), 0,
                  "healed_pages\t5\n");
    assert_prints(shell("caskit bloom check f < items | uniq"), 0, "present\n");
    assert_prints(shell("cat items | caskit bloom repair f | grep ^healed"), 0,
                  "healed_pages\t0\n");
}

static void a_source_that_fails_heals_nothing(void **state) {
    fill_and_lose_pages();
    assert_warns(shell("false | caskit bloom repair f"), 4, "none was given");
    assert_warns(shell("head -15000 items | caskit bloom repair f"), 4, "too few items");
    assert_warns(shell("sed 's/^/x/' items | caskit bloom repair f"), 4, "never added");
    assert_warns(shell("caskit bloom repair f items missing --force"), 2, "missing: No such file");
    assert_warns(shell("gzip < items | head -c -4 > cut; caskit bloom repair f cut --force"), 2,
                 "cut");
    assert_warns(shell("head -19900 items | caskit bloom repair f"), 4, "--max-missing");
    assert_warns(shell("caskit bloom repair f items --max-missing few"), 2, "not 'few'");
    assert_lost_pages(5);
    assert_prints(shell("head -19900 items | caskit bloom repair f --max-missing 1k | grep ^lost"),
                  0, "lost_pages\t0\n");
    lose_first_pages(5);
    assert_prints(shell("head -15000 items | caskit bloom repair f --force | grep ^lost"), 0,
                  "lost_pages\t0\n");
}

static void a_repair_says_how_little_it_could_check(void **state) {
    fill_and_lose_pages();
    assert_prints(shell("caskit bloom repair f items | grep -E '^(pages|checked|max)'"), 0,
                  "pages\t62\nchecked_pages\t57\nmax_unnoticed\t1\n");
    lose_first_pages(31);
    const shell_result *result = shell("caskit bloom repair f items");
    assert_warns(result, 0, "only 31 of 62 pages, so up to about 6 missing items");
    assert_contains(result->out, "checked_pages\t31\nmax_unnoticed\t6\n");
    lose_first_pages(61);
    assert_warns(shell("caskit bloom repair f items"), 0, "up to about 283 missing items");
    lose_first_pages(62);
    assert_contains(shell("caskit bloom repair f items --force --json")->out,
                    "\"checked_pages\":0,\"max_unnoticed\":null,");
}

/* The items go in twice, so it has read them all although a pipe holds some back. */
static void a_killed_repair_heals_nothing(void **state) {
    fill_and_lose_pages();
    assert_prints(shell("mkfifo in; caskit bloom repair f <>in & cat items items > in; "
                        "kill -9 $!; wait $!; kill -l $?"),
                  0, "KILL\n");
    assert_lost_pages(5);
    assert_prints(shell("caskit bloom repair f items | grep ^healed"), 0, "healed_pages\t5\n");
}

static void repair_refuses_a_windowed_or_missing_filter(void **state) {
    assert_warns(shell("echo a | caskit bloom repair f"), 4, "does not exist");
    shell("caskit bloom create f --capacity 10000 --window 1h");
    lose_first_pages(1);
    assert_warns(shell("caskit bloom repair f --force </dev/null"), 2, "heals by itself");
    assert_warns(shell("caskit bloom info f"), 4, "heal by themselves");
}

static void repair_shows_progress_on_a_terminal(void **state) {
    fill_and_lose_pages();
    shell("echo '{ cat items items; sleep 0.4; echo 1; } | caskit bloom repair f' > slow");
    assert_contains(shell("script -qec 'sh slow' /dev/null")->out, "40001 items");
}

static void union_adds_one_filter_to_another(void **state) {
    shell("seq 5000 | caskit dedup f " CREATE "; seq 4000 9000 | caskit dedup g " CREATE);
    assert_prints(shell("caskit bloom union g f && seq 9001 | caskit dedup g"), 0, "9001\n");
    assert_warns(shell("caskit bloom union g h"), 4, "bloom:h");
    assert_warns(shell("caskit bloom create h --capacity 9; caskit bloom union g h"), 3,
                 "its capacity is 9, not 20000");

    lose_first_pages(2);
    assert_warns(shell("caskit bloom union g f"), 4, "lost 2 of");
    assert_prints(shell("seq 9001 | caskit bloom repair g | grep ^healed"), 0, "healed_pages\t2\n");
    assert_warns(shell("seq 10000 30000 | caskit dedup i " CREATE "; caskit bloom union g i"), 0,
                 "over-full");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(dedup_goes_on_through_a_restart_and_a_repair),
        FILTER_TEST(a_busy_handle_goes_on_through_a_restart_and_a_repair),
        FILTER_TEST(repair_reads_items_as_dedup_does),
        FILTER_TEST(a_source_that_fails_heals_nothing),
        FILTER_TEST(a_repair_says_how_little_it_could_check),
        FILTER_TEST(a_killed_repair_heals_nothing),
        FILTER_TEST(repair_refuses_a_windowed_or_missing_filter),
        FILTER_TEST(repair_shows_progress_on_a_terminal),
        FILTER_TEST(union_adds_one_filter_to_another),
    };
    return RUN_TESTS(tests, 3);
}
