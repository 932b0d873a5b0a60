/*
 * A Bloom filter that many processes share.
 *
 * Promises. An item that was added is never "absent" or "new" again; in a windowed filter, for at
 * least the window since its last add, and at most 1.5 times as long. Of any number of racing adds
 * of one item at most one is told "new". With no fault exactly one is, false positives aside, or
 * else its add is CASKIT_OUTCOME_UNKNOWN: that takes six more new items on its page between its
 * write and the read that is sent with it. False positives stay within the error rate until the
 * filter is over-full, and adds then fail with CASKIT_OVER_LIMIT.
 *
 * Eviction and restart. The items of a lost page are "unknown", also after later adds to it, until
 * a repair or a load. In a windowed filter the page heals 1.25 windows after a call finds it lost.
 * The filter's header has up to two copies for each size of its pages, so that items of other sizes
 * do not evict them all. It is found while the header or a copy and one sound page survive; a
 * handle puts back what is missing. If only pages are left, a create fails with CASKIT_STATE_LOST,
 * provided that their server lists its keys. A filter that is lost whole cannot be told from one
 * that never was, unless it has a source.
 *
 * A filter that is made anew. Promises hold within one incarnation, so the call that finds its end
 * fails: with CASKIT_NOT_FOUND if the filter was dropped or lost whole, and with CASKIT_STATE_LOST
 * if it was replaced. Later calls go on with whatever filter the name then has, or are
 * CASKIT_NOT_FOUND. A handle never makes an empty filter by itself.
 *
 * A source, such as a table, can give all items at any time. An item that it has is never "absent"
 * once an add made after its commit has succeeded. An add before the commit does as well, if each
 * fill first waits for the transactions that are open. Such a filter begins with all pages lost,
 * and adds are never refused for being too many. Its handles put it back after a total loss, and
 * 10 s after a drop, and go on with a new filter without a failure. If old pages return after
 * another server has stood in, they lack the later items: a handle that has used such a page's
 * stand-in notices that, and has the filter filled again. Any other handle cannot tell.
 *
 * Repair. It heals lost pages in place, while other handles work. Give it all that was added before
 * it began, and nothing is forgotten. It heals no page if it is stopped before its finish, if one
 * of its adds has failed, or if a sound page holds an item that it was not given; and it leaves in
 * doubt each page that is lost after it began. It can miss a shortfall only if every missing item
 * lies on a page that is lost, or beyond the sound pages that fit its memory; its report says how
 * many that could be.
 *
 * Clocks. The users of a windowed filter need clocks that agree within a quarter of the window. One
 * that only reads spoils no other's answers: a check begins a page's healing only if its clock is
 * borne out by the server's.
 *
 * Threads and fork. A handle serves any number of threads, and both sides of a fork. A child does
 * not inherit the local copy.
 *
 * Round trips. One for a check, and one for an add, from any number of processes. An add takes two
 * after eight in a row were "seen", and three on a page that is lost or full. With large pages it
 * takes one only if it changes nothing or this client keeps writing the page, and otherwise two. A
 * batch takes up to three for each chunk of 1,000 pages, 4 MiB or 32,768 items; adds take fewer
 * pages at first, and while they are slow or conflict. One call a second also reads the header and
 * its copies, and the first to meet a page of a larger size reads the copies. None for a check of
 * the local copy.
 */
#ifndef CASKIT_BLOOM_H
#define CASKIT_BLOOM_H

#include <caskit/core.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CASKIT_BLOOM_MAX_CAPACITY UINT64_C(100000000000)
#define CASKIT_BLOOM_MIN_ERROR_RATE 1e-12
#define CASKIT_BLOOM_MAX_ERROR_RATE 0.5

typedef struct caskit_bloom caskit_bloom;
typedef struct caskit_bloom_repair caskit_bloom_repair;

typedef enum caskit_bloom_kind {
    CASKIT_BLOOM_GROWING = 0,  /* Keeps its error rate up to 64 times its capacity. */
    CASKIT_BLOOM_FIXED = 1,    /* The smallest. */
    CASKIT_BLOOM_WINDOWED = 2, /* Forgets. Its capacity is the distinct items of one window. */
} caskit_bloom_kind;

/* One of the five below. Only "absent" and "new" are certain: the others may be false positives. */
typedef uint8_t caskit_bloom_answer;
enum {
    CASKIT_BLOOM_UNKNOWN = 0,
    CASKIT_BLOOM_ABSENT = 1,
    CASKIT_BLOOM_PRESENT = 2,
    CASKIT_BLOOM_NEW = 3,
    CASKIT_BLOOM_SEEN = 4,
};

/* What is stored with a filter. The capacity and the error rate have no default. */
typedef struct caskit_bloom_settings {
    size_t struct_size;
    uint64_t capacity;
    double error_rate;
    uint64_t kind;      /* A caskit_bloom_kind. */
    uint64_t window_ms; /* For a windowed filter only. */
    /* 1 gives it pages of 3 to 7 KB, which suit large batches and take up to 13% less memory, but
     * make single adds slower. A small filter has them anyway, and one that exists keeps its own.
     */
    uint64_t large_pages;
    /* 1 for a filter that is filled from a source: see above. It cannot be windowed. A filter that
     * exists without one is CASKIT_MISMATCH, since it may have begun empty beside a full source. */
    uint64_t has_source;
} caskit_bloom_settings;
#define CASKIT_BLOOM_SETTINGS(...) CASKIT_STRUCT(caskit_bloom_settings, __VA_ARGS__)

/* What belongs to one handle. */
typedef struct caskit_bloom_options {
    size_t struct_size;
    /* Keeps up to this many bytes of pages in the process, and answers checks from them. "Absent"
     * then misses what other handles have added in the last `local_copy_ms`. */
    uint64_t local_copy_bytes;
    uint64_t local_copy_ms; /* Default 1,000. */
    /* Called now and then in each pass over the pages, by all calls but adds and checks. */
    void (*progress)(void *context, uint64_t pages_done, uint64_t pages);
    void *progress_context;
    /* 1 lets adds go on in an over-full filter, where ever more new items pass for seen. */
    uint64_t allow_over_full;
} caskit_bloom_options;
#define CASKIT_BLOOM_OPTIONS(...) CASKIT_STRUCT(caskit_bloom_options, __VA_ARGS__)

typedef struct caskit_bloom_report {
    size_t struct_size;
    uint64_t capacity;
    double error_rate;
    uint64_t kind; /* A caskit_bloom_kind. */
    uint64_t window_ms;
    uint64_t incarnation;
    uint64_t pages;
    uint64_t lost_pages; /* Those that answer "unknown" where they would answer "absent". */
    uint64_t bytes;      /* Of the stored pages and their keys. More writers do not raise it. */
    uint64_t estimated_items;
    double fill;               /* The share of the bits that are set. */
    double current_error_rate; /* Estimated from the bits. */
    uint64_t over_full;        /* 1 if it holds more items than it is made for. */
} caskit_bloom_report;
#define CASKIT_BLOOM_REPORT() CASKIT_STRUCT(caskit_bloom_report, )

/* What a handle knows without asking a server. */
typedef struct caskit_bloom_summary {
    size_t struct_size;
    uint64_t capacity;
    double error_rate;
    uint64_t kind; /* A caskit_bloom_kind. */
    uint64_t window_ms;
    uint64_t created; /* 1 if the call that gave this handle made the filter, and made it empty. */
    /* About how many new items its adds have been told were seen, going by how full the pages were.
     * Below 1, it is the chance that any was. */
    double false_seen;
    uint64_t has_source;
} caskit_bloom_summary;
#define CASKIT_BLOOM_SUMMARY() CASKIT_STRUCT(caskit_bloom_summary, )

typedef struct caskit_bloom_repair_options {
    size_t struct_size;
    /* 1 heals the pages whatever the items are. One that is left out may then be "absent". */
    uint64_t force;
    /* For items that wait to be written: 32 bytes for each that falls on a lost page. The lost
     * pages are written once each time that it fills. Default 32 MiB. The check of the items
     * takes up to as much again, or 32 MiB, for two copies of sound pages. */
    uint64_t memory_bytes;
    /* How many of the filter's items may be left out, such as deleted rows. They may then be
     * "absent". The shortfall is an estimate, so leave room. */
    uint64_t max_missing;
} caskit_bloom_repair_options;
#define CASKIT_BLOOM_REPAIR_OPTIONS(...) CASKIT_STRUCT(caskit_bloom_repair_options, __VA_ARGS__)

typedef struct caskit_bloom_repair_report {
    size_t struct_size;
    uint64_t items; /* That were given, repeats too. */
    uint64_t pages;
    uint64_t healed_pages;
    uint64_t lost_pages; /* That are left, as far as the repair has seen. */
    /* The sound pages that the items were compared with. 0 in a forced repair. */
    uint64_t checked_pages;
    /* How many items can have been missing, and be "absent" now, with a chance of 1% or more that
     * the check overlooked them. 0 if no page was healed; UINT64_MAX if there was no check. */
    uint64_t max_unnoticed;
} caskit_bloom_repair_report;
#define CASKIT_BLOOM_REPAIR_REPORT() CASKIT_STRUCT(caskit_bloom_repair_report, )

/* "unknown", "absent", "present", "new" or "seen". */
CASKIT_API const char *caskit_bloom_answer_name(caskit_bloom_answer answer);

/* How much of the servers' memory to set aside for such a filter. It holds however many writers
 * come and go: for life, or for a growing filter up to its capacity. No round trip. */
CASKIT_API caskit_status caskit_bloom_size(const caskit_bloom_settings *settings, uint64_t *bytes,
                                           caskit_error *error);

/* Creates the filter, or opens it if it exists with the same settings (CASKIT_MISMATCH if they
 * differ). One that does not fit is CASKIT_SERVER_FULL and leaves nothing. So is one that the
 * servers' stats show to fit only by evicting caskit's own items. `filter` may be NULL.
 * Before it makes a filter, it looks for the pages of an earlier one among up to 250,000 keys of
 * each server. It waits up to a minute for a server whose crawler is busy. In a cache that is full
 * of other sizes of item, it waits while memcached moves memory over, about a second for each MB,
 * unless the filter would take over half of the cache. So does a load from a file. */
CASKIT_API caskit_status caskit_bloom_create(caskit_bloom **filter, caskit_client *client,
                                             caskit_bytes name,
                                             const caskit_bloom_settings *settings,
                                             const caskit_bloom_options *options,
                                             caskit_error *error);

/* Never creates: CASKIT_NOT_FOUND if there is no such filter, and CASKIT_UNAVAILABLE if a server
 * that is down may have it. The message tells of pages without a header, if they are among the
 * 20,000 largest items of a server. */
CASKIT_API caskit_status caskit_bloom_open(caskit_bloom **filter, caskit_client *client,
                                           caskit_bytes name, const caskit_bloom_options *options,
                                           caskit_error *error);
CASKIT_API void caskit_bloom_close(caskit_bloom *filter);

/* Answers "new", "seen" or "unknown". A lost page is an answer, and comes with CASKIT_OK. With
 * CASKIT_OVER_LIMIT the filter is over-full, and an item that is "unknown" may not have been added.
 */
CASKIT_API caskit_status caskit_bloom_add(caskit_bloom *filter, caskit_bytes item,
                                          caskit_bloom_answer *answer, caskit_error *error);

/* Answers "present", "absent" or "unknown". */
CASKIT_API caskit_status caskit_bloom_check(caskit_bloom *filter, caskit_bytes item,
                                            caskit_bloom_answer *answer, caskit_error *error);

/* An answer for each item, also when the call fails: what the failure touched is "unknown", and the
 * other answers hold. Of repeats within a batch, only the first can be "new". */
CASKIT_API caskit_status caskit_bloom_add_many(caskit_bloom *filter, const caskit_bytes *items,
                                               size_t count, caskit_bloom_answer *answers,
                                               caskit_error *error);
CASKIT_API caskit_status caskit_bloom_check_many(caskit_bloom *filter, const caskit_bytes *items,
                                                 size_t count, caskit_bloom_answer *answers,
                                                 caskit_error *error);

/* Neither makes a round trip. The second judges by the pages that the last add or check read. */
CASKIT_API uint64_t caskit_bloom_incarnation(const caskit_bloom *filter);
CASKIT_API int caskit_bloom_over_full(const caskit_bloom *filter);

/* No round trip. */
CASKIT_API caskit_status caskit_bloom_summarize(const caskit_bloom *filter,
                                                caskit_bloom_summary *summary, caskit_error *error);

/* Reads every page. */
CASKIT_API caskit_status caskit_bloom_info(caskit_bloom *filter, caskit_bloom_report *report,
                                           caskit_error *error);

/* Writes a file with every item added before the call, or else leaves `path` as it is. A filter
 * with lost pages is CASKIT_STATE_LOST, so that it cannot overwrite a good copy. */
CASKIT_API caskit_status caskit_bloom_save(caskit_bloom *filter, const char *path,
                                           caskit_error *error);

/* Puts a saved filter in the place of any of that name, as a new incarnation and in one step. A
 * damaged file is CASKIT_INVALID_ARGUMENT and changes nothing. A filter with a source has to be
 * filled afterwards, since the source has moved on. `filter` may be NULL. */
CASKIT_API caskit_status caskit_bloom_load(caskit_bloom **filter, caskit_client *client,
                                           caskit_bytes name, const char *path,
                                           const caskit_bloom_options *options,
                                           caskit_error *error);

/* Adds to `into` every item that `from` had when the call began, and the doubt of its lost pages.
 * Both have one client, and one layout (else CASKIT_MISMATCH). Items beyond the capacity leave
 * `into` over-full, even if it is a growing filter: `report`, unless NULL, gets its info
 * afterwards. A failure midway is CASKIT_OUTCOME_UNKNOWN; the union is safe to repeat. */
CASKIT_API caskit_status caskit_bloom_union(caskit_bloom *into, caskit_bloom *from,
                                            caskit_bloom_report *report, caskit_error *error);

/* A repair is a begin, any number of adds, and a finish, on one thread at a time. Read the items
 * from their source only after the begin, which finds the lost pages. A windowed filter is
 * CASKIT_INVALID_ARGUMENT. Free the repair before its filter. */
CASKIT_API caskit_status caskit_bloom_repair_begin(caskit_bloom_repair **repair,
                                                   caskit_bloom *filter,
                                                   const caskit_bloom_repair_options *options,
                                                   caskit_error *error);

/* Takes items in any order, repeats too. No round trip until the repair's memory is full. After a
 * failure, the later adds and the finish fail alike. */
CASKIT_API caskit_status caskit_bloom_repair_add(caskit_bloom_repair *repair,
                                                 const caskit_bytes *items, size_t count,
                                                 caskit_error *error);

/* Call it only if the source has given all its items. CASKIT_OK means that no page is lost any
 * more. Too few items, or a new loss, are CASKIT_STATE_LOST. `report`, unless NULL, is filled after
 * a failure too, which may leave some pages healed; begin a new repair for the rest. */
CASKIT_API caskit_status caskit_bloom_repair_finish(caskit_bloom_repair *repair,
                                                    caskit_bloom_repair_report *report,
                                                    caskit_error *error);
CASKIT_API void caskit_bloom_repair_free(caskit_bloom_repair *repair);

/* Whether it is time to try a fill: the filter has a source, this handle has met a lost page, and
 * it has not tried in the last second. No round trip. */
CASKIT_API int caskit_bloom_needs_fill(const caskit_bloom *filter);

/* Begins a repair that trusts its items to be all that the source has. Read them only afterwards,
 * and go on with caskit_bloom_repair_add, _finish and _free. `*fill` is NULL, with CASKIT_OK, if no
 * page is lost, another worker is at it, or this handle's last two fills failed and others get a
 * turn; `force` in the options begins anyway. Others also take over after 20 s with no item. */
CASKIT_API caskit_status caskit_bloom_fill_begin(caskit_bloom_repair **fill, caskit_bloom *filter,
                                                 const caskit_bloom_repair_options *options,
                                                 caskit_error *error);

/* Deletes the filter, with a round trip for each 128 pages. If there is none, it deletes the pages
 * that make a create fail. */
CASKIT_API caskit_status caskit_bloom_drop(caskit_client *client, caskit_bytes name,
                                           const caskit_bloom_options *options,
                                           caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
