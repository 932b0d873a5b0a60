/* The checks that are made by asking the server about itself. */
#include "doctor/exam.h"

#include "servers/server_clock.h"

#include <caskit-private/key_dump.h>

#include <inttypes.h>

enum {
    DEFAULT_ITEM_SIZE = 1 << 20,
    /* A lock's TTL is up to this much longer than its lease. */
    LEASE_SLACK_S = 3,
};

/* A switch is 1 or 0. */
typedef struct server_facts {
    uint64_t evicts, item_size, flushes, has_temp_lru, temporary_ttl_s, idle_timeout_s;
    uint64_t moves_slabs;
    uint64_t evicted, refused;
    /* This count came and went with the fault: memcached 1.6.34 has neither. Then UINT64_MAX. */
    uint64_t dropped_by_mover;
} server_facts;

static caskit_finding_level note_if(bool condition) {
    return condition ? CASKIT_FINDING_NOTE : CASKIT_FINDING_OK;
}

static bool has_harmful_automover(const server_facts *facts) {
    return facts->dropped_by_mover != UINT64_MAX && facts->moves_slabs;
}

static void report_temp_lru(const ck_exam *exam, const server_facts *facts) {
    if (!facts->has_temp_lru || facts->temporary_ttl_s <= LEASE_SLACK_S) {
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

static void report_automover(const ck_exam *exam, const server_facts *facts) {
    if (has_harmful_automover(facts)) {
        caskit__exam_report(exam, "automove", CASKIT_FINDING_NOTE,
                            "start it with -o slab_automove=0, or use memcached 1.6.34 or later",
                            "the slab automover can drop live items of any age, such as held "
                            "locks; %" PRIu64 " dropped so far",
                            facts->dropped_by_mover);
    } else {
        caskit__exam_report(exam, "automove", CASKIT_FINDING_OK, "", "the slab automover %s",
                            facts->moves_slabs ? "evicts the oldest items first" : "is off");
    }
}

static void report_facts(const ck_exam *exam, const server_facts *facts) {
    caskit__exam_report(exam, "evictions", note_if(facts->evicts),
                        "give it more memory (-m) than it will ever hold, or start it with -M, so "
                        "that it refuses writes and forgets nothing",
                        "eviction is %s; %" PRIu64 " items evicted so far",
                        facts->evicts ? "on" : "off", facts->evicted);
    caskit__exam_report(exam, "memory", note_if(facts->refused > 0), "give it more memory (-m)",
                        "%" PRIu64 " writes refused so far for want of memory", facts->refused);
    caskit__exam_report(exam, "item_size", note_if(facts->item_size < DEFAULT_ITEM_SIZE),
                        "start it with -I 1m or more, or the largest carts and values will not fit",
                        "the largest item has %" PRIu64 " bytes", facts->item_size);
    caskit__exam_report(exam, "flush", note_if(facts->flushes),
                        "start it with -F, so that clearing a cache cannot wipe this state",
                        "flush_all is %s", facts->flushes ? "allowed" : "disabled");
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

/* Returns whether the lines came from the server that stores the items. */
static bool read_counts(ck_exam *exam, server_facts *facts, ck_buffer *lines) {
    ck_call *call = &exam->call;
    ck_request stats = {
        .command = {.verb = CK_STATS}, .into = lines, .server = (uint32_t)exam->server};
    caskit__execute_many(call, &stats);
    if (caskit__request_status(call, &stats, &call->error) != CASKIT_OK) {
        caskit__buffer_clear(lines);
        if (stats.reply == CK_LOST && !call->timed_out) {
            report_proxy(exam, "it answers reads, and hangs up on stats");
        } else {
            report_no_settings(exam);
        }
        return false;
    }
    caskit__stats_each(caskit__buffer_bytes(lines), caskit__take_numbers,
                       CK_NUMBERS({"evictions", &facts->evicted},
                                  {"store_no_memory", &facts->refused},
                                  {"slab_reassign_evictions_nomem", &facts->dropped_by_mover}));
    if (!caskit__stats_are_of_a_server(caskit__buffer_bytes(lines))) {
        report_proxy(exam, "its statistics are not those of a server that stores items");
        return false;
    }
    return true;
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
    server_facts facts = {.dropped_by_mover = UINT64_MAX};
    ck_number *settings =
        CK_NUMBERS({"evictions", &facts.evicts}, {"item_size_max", &facts.item_size},
                   {"flush_enabled", &facts.flushes}, {"temp_lru", &facts.has_temp_lru},
                   {"temporary_ttl", &facts.temporary_ttl_s},
                   {"idle_timeout", &facts.idle_timeout_s}, {"slab_automove", &facts.moves_slabs});
    ck_buffer lines = {0};
    ck_call *call = &exam->call;
    caskit__call_renew(call);
    if (read_counts(exam, &facts, &lines)) {
        if (caskit__server_stats(call, exam->server, "settings", caskit__take_numbers, settings) ==
            CASKIT_OK) {
            report_facts(exam, &facts);
        } else {
            report_no_settings(exam);
        }
        try_key_dump(exam);
    }
    if (caskit__server_clock_parse(caskit__buffer_bytes(&lines)) == 0) {
        report_no_clock(exam);
    }
    caskit__buffer_free(&lines);
}
