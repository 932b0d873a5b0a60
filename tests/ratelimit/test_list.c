/* `limit list`, and the call behind it. */
#include "limiter_case.h"

#include <caskit/ratelimit_list.h>

#include <harness/shell.h>

#include <stdio.h>
#include <string.h>

#define LIST "caskit limit list --timeout 20s api"

static void subjects_have_their_real_names_and_their_own_plans(void **state) {
    assert_prints(shell("hit() { caskit limit hit --timeout 20s api \"$@\" > /dev/null; }\n"
                        "hit ann --rule 5/1h --cost 5\n"
                        "hit 'big co: 100%%' --rule 1000/1d,900/1h --cost 40\n"
                        "hit $'tab\\there' --rule 9/1h --cost 2\n"
                        "hit '' --rule 9/1h\n"
                        "hit gone --rule 9/1h; caskit limit reset api gone\n"
                        "hit other --rule 9/1h --namespace other\n"
                        "caskit limit hit api2 other --rule 9/1h > /dev/null\n"
                        "caskit limit block api eve 1h\n" LIST " | cut -f 1,2,3,5"),
                  0,
                  "big co: 100%\t40\t900\tallowed\nann\t5\t5\trefused\ntab\\there\t2\t9\tallowed\n"
                  "\t1\t9\tallowed\neve\t0\t-\tblocked\n");
    const shell_result *result = shell(LIST " --refused | awk '$6 > 3000000 { print $1 }'");
    assert_prints(result, 0, "ann\neve\n");
    assert_warns(result, 0, "2 shown; 5 in use, and 2 refused now");
    assert_prints(shell(LIST " --top 1 --json"), 0,
                  "{\"subject\":\"big co: 100%\",\"used\":40,\"limit\":900,\"window_ms\":3600000,"
                  "\"state\":\"allowed\",\"retry_after_ms\":0,\"partial\":false}\n");
    assert_prints(shell("CASKIT_NAMESPACE=other " LIST " | cut -f 1"), 0, "other\n");
    assert_prints(shell("CASKIT_NAMESPACE=other " LIST " --namespace third"), 0, "");
}

static void a_long_name_is_whole_or_marked(void **state) {
    assert_prints(
        shell("for size in 1024 1025; do caskit limit hit --timeout 20s api "
              "$(printf %%0${size}d 0) --rule 9999/1h --cost $size > /dev/null; done\n" LIST
              " --json | sed -E 's/\"0{1024}\"(.*),\"limit.*partial/\\1/'"),
        0, "{\"subject\":,\"used\":1025\":true}\n{\"subject\":,\"used\":1024\":false}\n");
}

static void check_next(void *context, const caskit_ratelimit_usage *usage) {
    uint64_t *expected = context;
    char name[32];
    snprintf(name, sizeof name, "user%d", (int)*expected);
    assert_int_equal(usage->subject.size, strlen(name));
    assert_memory_equal(usage->subject.data, name, strlen(name));
    assert_int_equal(usage->used, (*expected)--);
}

static void the_heaviest_of_many_come_first_until_their_window_ends(void **state) {
    limiter_case it;
    limiter_open(&it, "1000/1m", NULL);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    for (int cost = 1; cost <= 1000; cost++) {
        char name[32];
        snprintf(name, sizeof name, "user%d", cost);
        assert_ok(caskit_ratelimit_hit(it.limiter, it.policy, caskit_str(name), (uint64_t)cost,
                                       &decision, &fixture.error));
    }
    uint64_t expected = 1000;
    caskit_ratelimit_totals totals = CASKIT_RATELIMIT_TOTALS();
    assert_ok(caskit_ratelimit_list(it.limiter, &CASKIT_RATELIMIT_LIST_OPTIONS(.top = 7),
                                    check_next, &expected, &totals, &fixture.error));
    assert_int_equal(expected, 993);
    assert_int_equal(totals.subjects, 1000);
    assert_int_equal(totals.refused, 1);
    test_clock_advance_ms(&it.clock, 62000);
    assert_ok(
        caskit_ratelimit_list(it.limiter, NULL, check_next, &expected, &totals, &fixture.error));
    assert_int_equal(expected, 993);
    assert_int_equal(totals.subjects, 0);
    limiter_close(&it);
}

static void count_usage(void *count, const caskit_ratelimit_usage *usage) {
    ++*(size_t *)count;
}

static void an_old_copy_is_passed_over_and_a_foreign_value_is_counted(void **state) {
    limiter_case it;
    limiter_open_on(&it, fixture.client, "9/1h", NULL);
    limiter_hit(&it, 1);
    for (size_t i = 0; i < fixture.server_count; i++) {
        if (&fixture.servers[i] != server_with(SUBJECT_KEY)) {
            server_set(&fixture.servers[i], SUBJECT_KEY, "old", 3);
            break;
        }
    }
    size_t listed = 0;
    assert_ok(caskit_ratelimit_list(it.limiter, NULL, count_usage, &listed, NULL, &fixture.error));
    assert_int_equal(listed, 1);
    limiter_close(&it);
    for (size_t i = 0; i < fixture.server_count; i++) {
        server_set(&fixture.servers[i], "ck::limit:api:junk", "junk", 4);
    }
    const shell_result *result = shell(LIST " | cut -f 1");
    assert_prints(result, 3, "user\n");
    assert_warns(result, 3, "1 left out");
}

static void one_member_leads_to_the_whole_cluster(void **state) {
    assert_prints(shell("caskit cluster init --timeout 20s > /dev/null\n"
                        "for i in {1..20}; do caskit limit hit --timeout 20s api $i --rule 9/1h; "
                        "done > /dev/null\n" LIST " --servers %s | wc -l",
                        fixture.servers[0].address),
                  0, "20\n");
}

static void a_server_that_cannot_list_says_so(void **state) {
    server hosted;
    server_start(&hosted, "-X");
    const shell_result *result = shell(LIST " --servers %s", hosted.address);
    server_stop(&hosted);
    assert_prints(result, 3, "");
    assert_warns(result, 3, "metadump");
    server_kill(&fixture.servers[1]);
    assert_warns(shell(LIST), 3, fixture.servers[1].address);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(subjects_have_their_real_names_and_their_own_plans),
        TEST(a_long_name_is_whole_or_marked),
        TEST(the_heaviest_of_many_come_first_until_their_window_ends),
        TEST(an_old_copy_is_passed_over_and_a_foreign_value_is_counted),
        TEST(one_member_leads_to_the_whole_cluster),
        TEST(a_server_that_cannot_list_says_so),
    };
    return RUN_TESTS(tests, 3);
}
