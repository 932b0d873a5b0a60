/* The checks that are made by asking the server about itself. */
#include "doctor/exam.h"

#include <caskit-private/key_dump.h>

#include <inttypes.h>

enum {
    DEFAULT_ITEM_SIZE = 1 << 20,
    /* A lock's TTL is up to this much longer than its lease. */
    LEASE_SLACK_S = 3,
};

static caskit_finding_level note_if(bool condition) {
    return condition ? CASKIT_FINDING_NOTE : CASKIT_FINDING_OK;
}

static bool has_harmful_automover(const ck_server_report *facts) {
    return facts->mover_evictions != CK_UNTOLD && facts->moves_slabs;
}

static void report_temp_lru(const ck_exam *exam, const ck_server_report *facts) {
    if (facts->temporary_ttl_s <= LEASE_SLACK_S) {
        caskit__exam_report(exam, "temp_lru", note_if(facts->evicts),
                            "start it with -o temporary_ttl=N, where N is the longest lease in "
                            "seconds plus 3, so that other items do not push held locks out",
                            "held locks are treated like any other item");
        return;
    }
    bool is_undone = has_harmful_automover(facts);
    caskit__exam_report(exam, "temp_lru", note_if(is_undone),
                        "start it with -o slab_automove=0 as well",
                        "other items do not push out locks with a lease of up to %" PRIu64 " s%s",
                        facts->temporary_ttl_s - LEASE_SLACK_S,
                        is_undone ? ", but the slab automover can drop them" : "");
}

static void report_automover(const ck_exam *exam, const ck_server_report *facts) {
    if (has_harmful_automover(facts)) {
        caskit__exam_report(exam, "automove", CASKIT_FINDING_NOTE,
                            "start it with -o slab_automove=0, or use memcached 1.6.34 or later",
                            "the slab automover can drop live items of any age, such as held "
                            "locks; %" PRIu64 " dropped so far",
                            facts->mover_evictions);
    } else {
        caskit__exam_report(exam, "automove", CASKIT_FINDING_OK, "", "the slab automover %s",
                            facts->moves_slabs ? "evicts the oldest items first" : "is off");
    }
}

static void report_facts(const ck_exam *exam, const ck_server_report *facts) {
    caskit__exam_report(exam, "evictions", note_if(facts->evicts),
                        "give it more memory (-m) than it will ever hold, or start it with -M, so "
                        "that it refuses writes and forgets nothing",
                        "eviction is %s; %" PRIu64 " items evicted so far",
                        facts->evicts ? "on" : "off",
                        facts->evictions == CK_UNTOLD ? 0 : facts->evictions);
    caskit__exam_report(
        exam, "memory", note_if(facts->refused_writes > 0), "give it more memory (-m)",
        "%" PRIu64 " writes refused so far for want of memory", facts->refused_writes);
    caskit__exam_report(exam, "item_size", note_if(facts->most_item_size < DEFAULT_ITEM_SIZE),
                        "start it with -I 1m or more, or the largest carts and values will not fit",
                        "the largest item has %" PRIu64 " bytes", facts->most_item_size);
    caskit__exam_report(exam, "flush", note_if(facts->allows_flush),
                        "start it with -F, so that clearing a cache cannot wipe this state",
                        "flush_all is %s", facts->allows_flush ? "allowed" : "disabled");
    report_temp_lru(exam, facts);
    report_automover(exam, facts);
    caskit__exam_report(exam, "idle_timeout", note_if(facts->idle_timeout_s > 0),
                        "remove -o idle_timeout if you can: caskit notices a closed connection "
                        "before it writes, but each reconnect costs time",
                        "idle connections are %s", facts->idle_timeout_s ? "closed" : "kept");
}

static void report_no_settings(const ck_exam *exam) {
    caskit__exam_report(exam, "settings", CASKIT_FINDING_NOTE,
                        "allow the stats command, or check the server's flags by hand", "%s",
                        exam->call.error.message);
}

static void report_proxy(const ck_exam *exam, const char *sign) {
    caskit__exam_report(exam, "proxy", CASKIT_FINDING_NOTE,
                        "list the servers behind it instead; or else see that it neither fails "
                        "over nor replicates, and run doctor on each of those",
                        "this looks like a proxy: %s", sign);
}

static void report_no_clock(const ck_exam *exam) {
    caskit__exam_report(exam, "clock", CASKIT_FINDING_NOTE,
                        "connect straight to a memcached that answers stats; or else keep it from "
                        "being suspended or swapped out, and use the strict guard for locks",
                        "it gives no clock, so a pause of the server can shorten lifetimes, such "
                        "as a lock's lease or a limit's window");
}

/* It tells a refusal from a hang-up, which caskit__server_stats would not. */
static ck_server_report read_counts(ck_exam *exam) {
    ck_call *call = &exam->call;
    ck_buffer lines = {0};
    ck_request stats = {
        .command = {.verb = CK_STATS}, .into = &lines, .server = (uint32_t)exam->server};
    caskit__call_renew(call);
    caskit__execute_many(call, &stats);
    ck_server_report facts = {0};
    if (caskit__request_status(call, &stats, &call->error) == CASKIT_OK) {
        facts = ck_report_of(&lines);
        if (!facts.stores_items) {
            report_proxy(exam, "its statistics are not those of a server that stores items");
        }
    } else if (stats.reply == CK_LOST && !call->timed_out) {
        report_proxy(exam, "it answers reads, and hangs up on stats");
    } else {
        report_no_settings(exam);
    }
    caskit__buffer_free(&lines);
    return facts;
}

static void try_key_dump(ck_exam *exam) {
    bool has_dump;
    if (caskit__try_key_dump(&exam->call, exam->server, &has_dump) != CASKIT_OK) {
        caskit__exam_report(exam, "key_dump", CASKIT_FINDING_NOTE, CK_ADVICE_CHECK_SERVER, "%s",
                            exam->call.error.message);
        return;
    }
    caskit__exam_report(exam, "key_dump", note_if(!has_dump),
                        "use memcached 1.6.9 or later, without -X, no_lru_crawler and no_modern",
                        has_dump
                            ? "it can list its keys"
                            : "it cannot list its keys, so a change of a cluster's members cannot "
                              "copy them, a sync of counters can miss some that have no row yet, "
                              "and a Bloom filter's pages without a header go unnoticed");
}

void caskit__exam_settings(ck_exam *exam) {
    ck_server_report facts = read_counts(exam);
    bool has_clock = facts.clock_s != 0;
    if (facts.stores_items) {
        if (caskit__server_stats(&exam->call, exam->server, CK_STATS_PLAIN | CK_STATS_SETTINGS,
                                 &facts) == CASKIT_OK) {
            report_facts(exam, &facts);
        } else {
            report_no_settings(exam);
        }
        try_key_dump(exam);
    }
    if (!has_clock) {
        report_no_clock(exam);
    }
}
