#include <harness/harness.h>

#include "runtime/alarms.h"

static void the_earliest_alarm_is_first_through_any_adds_and_removals(void **state) {
    ck_alarm each[64] = {0};
    bool is_set[COUNT(each)] = {false};
    ck_alarms alarms = {0};
    uint64_t seed = 1;
    for (size_t step = 0; step < 20000; step++) {
        size_t chosen = random_between(&seed, 0, COUNT(each) - 1);
        if (step % 3 == 0 && first_alarm(&alarms)) {
            chosen = (size_t)(first_alarm(&alarms) - each);
        }
        if (is_set[chosen]) {
            caskit__alarms_remove(&alarms, &each[chosen]);
        } else {
            require(caskit__alarms_reserve(&alarms, alarms.count + 1));
            caskit__alarms_add(&alarms, &each[chosen],
                               (int64_t)(step + random_between(&seed, 0, 300)));
        }
        is_set[chosen] = !is_set[chosen];

        int64_t earliest_us = INT64_MAX;
        for (size_t i = 0; i < COUNT(each); i++) {
            earliest_us = is_set[i] && each[i].at_us < earliest_us ? each[i].at_us : earliest_us;
        }
        const ck_alarm *first = first_alarm(&alarms);
        assert_int_equal(first ? first->at_us : INT64_MAX, earliest_us);
    }
    caskit__alarms_free(&alarms);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_earliest_alarm_is_first_through_any_adds_and_removals),
    };
    return RUN_TESTS(tests, 1);
}
