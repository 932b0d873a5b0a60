/*
 * An exact rate limiter: sliding windows, calendar quotas, concurrent calls and bans.
 *
 * Promises. A call at time t counts what was admitted in (t - window, t], so no span of a window
 * ever holds more than the limit, under any concurrency. All rules of a policy are spent as one
 * step, and a refusal spends nothing. Up to a limit of 128 the decisions are those of an exact
 * log; above it, an admission is held at most window/64 too long, also by a later policy.
 *
 * Eviction and restart. A subject that memcached has lost starts afresh, but for quotas that
 * `restore` gives back, and decisions say `after_loss`. Clocks that differ by d
 * shorten a window by at most d.
 *
 * Threads and fork. A handle and a finished policy serve any number of threads, and both sides of
 * a fork. A child does not inherit reserved permits.
 *
 * Round trips. A hit takes one, and no conflict, from any number of processes, also on a new
 * subject. Calls of one process on one subject share them, and so do hits on one loop. None for a
 * reserved permit or a remembered refusal. Once a second, a hit also asks its server about losses.
 */
#ifndef CASKIT_RATELIMIT_H
#define CASKIT_RATELIMIT_H

#include <caskit/core.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CASKIT_RATELIMIT_MAX_RULES 8
#define CASKIT_RATELIMIT_MAX_LABEL_SIZE 64
#define CASKIT_RATELIMIT_MAX_LIMIT UINT64_C(1000000000000)
/* A subject's latest named admissions, which can still be refunded. */
#define CASKIT_RATELIMIT_MAX_REFUNDABLE 32
#define CASKIT_RATELIMIT_MAX_RESERVE_MS 1000
#define CASKIT_RATELIMIT_MAX_PARTS 16
/* The most slots and bookings that one subject holds. A call that needs one more is refused. */
#define CASKIT_RATELIMIT_MAX_SLOTS 1000
#define CASKIT_RATELIMIT_MAX_BOOKINGS 256
#define CASKIT_RATELIMIT_MAX_WAIT_MS 3600000
/* Room for any ticket, with its NUL. Most have about 100 letters, digits, '-' and '_'. */
#define CASKIT_RATELIMIT_TICKET_SIZE 768

/* The wait for a cost that is above a limit. */
#define CASKIT_RATELIMIT_NEVER UINT64_MAX

typedef struct caskit_ratelimit caskit_ratelimit;
typedef struct caskit_ratelimit_policy caskit_ratelimit_policy;

/* What a hit answers when memcached gives no answer in time, for whatever reason. */
typedef enum caskit_ratelimit_failure_mode {
    CASKIT_RATELIMIT_FAIL = 0, /* The failure's status, and no decision. */
    /* Fails open: the handle judges by the history that it last read, plus its own degraded
     * admissions. A subject within its limit passes, unless the handle has missed a refund, a
     * settlement or a reset. Of slots, only those of its degraded admissions count. P handles admit
     * at most (P + 1) times the limit, while their subjects fit their tables; a subject that was
     * dropped starts afresh there. So keep one handle for a process. */
    CASKIT_RATELIMIT_ALLOW = 1,
    CASKIT_RATELIMIT_REFUSE = 2,
} caskit_ratelimit_failure_mode;

/* A subject's calendar period, whose use memcached does not know. All of it is lent. */
typedef struct caskit_ratelimit_period {
    size_t struct_size;
    caskit_bytes subject;
    const char *label; /* Of the rule. */
    int64_t start_ms;  /* Since 1970. The period is [start_ms, end_ms). */
    int64_t end_ms;
} caskit_ratelimit_period;

/* Gives what the subject has used in the period so far, from the program's own records. Any other
 * status than CASKIT_OK fails the hit with that status, and CASKIT_UNAVAILABLE then follows
 * `on_failure`. */
typedef caskit_status (*caskit_ratelimit_restore_fn)(void *context,
                                                     const caskit_ratelimit_period *period,
                                                     uint64_t *used);

typedef struct caskit_ratelimit_options {
    size_t struct_size;
    uint64_t on_failure; /* A caskit_ratelimit_failure_mode. */
    /* Keep a subject's history at least this long, for a later policy with a longer window. By
     * default it is kept for the longest window that has lately admitted the subject. */
    uint64_t history_ms;
    /* Lets a process reserve up to this many permits for a hot subject, and hand them out without
     * a round trip. The limit is still never exceeded, but a permit that goes unused is spent. */
    uint64_t reserve_permits;
    uint64_t reserve_ms; /* How long a reservation lasts. Default 100. */
    /* Repeats a refusal for up to this long without asking memcached, and never past its wait. A
     * reset or refund by another handle is seen that much later. */
    uint64_t remember_refusal_ms;
    uint64_t journal; /* 0 or 1, and has no effect. */
    /* The size of the table for CASKIT_RATELIMIT_ALLOW, which keeps the subjects that have used
     * most. Each takes 0.4 KB and a copy of its value. Default 10,000, and at most 1,000,000. */
    uint64_t local_subjects;
    /* Called by the first hit or charge of a subject in each calendar period, and again after a
     * loss or a reset. Racing hits may each call it, and one of their answers counts. */
    caskit_ratelimit_restore_fn restore;
    void *restore_context;
    /* Another handle that fails open, whose table this one then shares, as for one name on two
     * clients. It must outlast this one. */
    caskit_ratelimit *local_from;
} caskit_ratelimit_options;
#define CASKIT_RATELIMIT_OPTIONS(...) CASKIT_STRUCT(caskit_ratelimit_options, __VA_ARGS__)

typedef enum caskit_ratelimit_rule_kind {
    CASKIT_RATELIMIT_SLIDING = 0,
    CASKIT_RATELIMIT_CALENDAR_DAY = 1,
    CASKIT_RATELIMIT_CALENDAR_WEEK = 2, /* From Monday. */
    CASKIT_RATELIMIT_CALENDAR_MONTH = 3,
    /* Counts calls in progress, whatever they cost. Each holds a slot, and needs a ticket. */
    CASKIT_RATELIMIT_CONCURRENT = 4,
} caskit_ratelimit_rule_kind;

typedef struct caskit_ratelimit_rule {
    size_t struct_size;
    const char *label; /* Lent by the policy. */
    uint64_t limit;
    /* For a concurrency rule, a slot's lease (default 1 minute). A calendar rule ignores it, and
     * reports 1, 7 or 31 days. */
    uint64_t window_ms;
    uint64_t shadow;  /* 1 for a shadow rule. */
    uint64_t kind;    /* A caskit_ratelimit_rule_kind. */
    const char *zone; /* Of a calendar rule, as in "Europe/Paris". NULL is UTC. */
    uint64_t ban_ms;  /* A hit that this rule refuses blocks the subject for so long. */
} caskit_ratelimit_rule;
#define CASKIT_RATELIMIT_RULE(...) CASKIT_STRUCT(caskit_ratelimit_rule, __VA_ARGS__)

typedef struct caskit_ratelimit_decision {
    size_t struct_size;
    uint32_t allowed;
    /* 0, or the caskit_status of the failure that `on_failure` answered for. The error then has
     * its message, and nothing remains or resets. CASKIT_RATELIMIT_REFUSE asks for a wait of 1 s
     * (or never). The tightest rule is one that refuses, or else the first enforced one. */
    uint32_t degraded;
    uint64_t retry_after_ms; /* The shortest wait after which this cost passes; 0 if allowed. */
    /* These two pass over shadow rules, unless the policy has no others. */
    uint64_t remaining;     /* The least under any rule. It may count hits that raced this one. */
    uint64_t tightest_rule; /* The rule with the longest wait, or else the least remaining. */
    uint64_t incarnation;   /* Changes when the subject starts afresh; 0 without history. */
    /* For each rule, in the policy's order: what remains, and the time until more does (0 if no
     * more can). */
    uint64_t rule_remaining[CASKIT_RATELIMIT_MAX_RULES];
    uint64_t rule_reset_ms[CASKIT_RATELIMIT_MAX_RULES];
    uint64_t shadow_refusals; /* Bit i is set if rule i is a shadow rule and would have refused. */
    /* Set by caskit_ratelimit_hit_all, also if degraded: the part that the other fields are about,
     * and a bit for each part that has a shadow rule which would have refused. */
    uint64_t part;
    uint64_t shadow_parts;
    uint64_t wait_ms; /* Of a booking: how long after the answer its turn comes. */
    uint32_t blocked; /* 1 if a ban or caskit_ratelimit_block refuses the subject. */
    /* 1 if the server may have lost data within the longest window, period or lease of the policy,
     * so that the subject may have used more than was counted. A period that was restored is whole.
     * It can lag a flush or an eviction by a second, and behind a proxy it is always 1. */
    uint32_t after_loss;
} caskit_ratelimit_decision;
#define CASKIT_RATELIMIT_DECISION() CASKIT_STRUCT(caskit_ratelimit_decision, )

/* One of the subjects of a request. */
typedef struct caskit_ratelimit_part {
    size_t struct_size;
    caskit_ratelimit *limiter;
    const caskit_ratelimit_policy *policy;
    caskit_bytes subject;
    uint64_t cost; /* Default 1. */
    char *ticket;  /* NULL, or as for caskit_ratelimit_reserve. */
} caskit_ratelimit_part;
#define CASKIT_RATELIMIT_PART(...) CASKIT_STRUCT(caskit_ratelimit_part, __VA_ARGS__)

/* Reads rules such as "burst=5/1s,minute=100/1m". A rule with no label is its own label.
 * "3/minute", "3 per 2 hours", "3r/s" and "3/1h30m" are rules too, and ';' also separates them.
 * Further kinds are "1000/calendar-month", "50/calendar-day@Europe/Paris", "3 concurrent" and
 * "3 concurrent lease 10s". Any rule may go on with "ban 15m", and then with "shadow". */
CASKIT_API caskit_status caskit_ratelimit_policy_parse(caskit_ratelimit_policy **policy,
                                                       const char *text, caskit_error *error);

/* Or make an empty policy and add rules to it. A label is printable ASCII. A limit of 0 refuses
 * every hit. */
CASKIT_API caskit_status caskit_ratelimit_policy_new(caskit_ratelimit_policy **policy,
                                                     caskit_error *error);
CASKIT_API caskit_status caskit_ratelimit_policy_add(caskit_ratelimit_policy *policy,
                                                     const char *label, uint64_t limit,
                                                     uint64_t window_ms, caskit_error *error);
/* A shadow rule is judged on the subject's history and reported in `shadow_refusals`, and never
 * refuses. What it would have refused is therefore spent, and counts against it from then on. */
CASKIT_API caskit_status caskit_ratelimit_policy_add_shadow(caskit_ratelimit_policy *policy,
                                                            const char *label, uint64_t limit,
                                                            uint64_t window_ms,
                                                            caskit_error *error);
/* A rule of any kind. The policy copies its texts. */
CASKIT_API caskit_status caskit_ratelimit_policy_add_rule(caskit_ratelimit_policy *policy,
                                                          const caskit_ratelimit_rule *rule,
                                                          caskit_error *error);
CASKIT_API void caskit_ratelimit_policy_free(caskit_ratelimit_policy *policy);

CASKIT_API size_t caskit_ratelimit_policy_rule_count(const caskit_ratelimit_policy *policy);
CASKIT_API caskit_status caskit_ratelimit_policy_rule(const caskit_ratelimit_policy *policy,
                                                      size_t index, caskit_ratelimit_rule *rule,
                                                      caskit_error *error);

/* Makes no round trip. Limiters of different names share nothing. */
CASKIT_API caskit_status caskit_ratelimit_open(caskit_ratelimit **limiter, caskit_client *client,
                                               const char *name,
                                               const caskit_ratelimit_options *options,
                                               caskit_error *error);
CASKIT_API void caskit_ratelimit_close(caskit_ratelimit *limiter);

/* Spends `cost`, at least 1, if every rule has room for it. A subject has one history, whichever
 * policies it is judged by. */
CASKIT_API caskit_status caskit_ratelimit_hit(caskit_ratelimit *limiter,
                                              const caskit_ratelimit_policy *policy,
                                              caskit_bytes subject, uint64_t cost,
                                              caskit_ratelimit_decision *decision,
                                              caskit_error *error);

/* A hit that can be refunded. Give each admission a name of its own, such as a request ID. It
 * always asks memcached. */
CASKIT_API caskit_status caskit_ratelimit_hit_named(caskit_ratelimit *limiter,
                                                    const caskit_ratelimit_policy *policy,
                                                    caskit_bytes subject, uint64_t cost,
                                                    caskit_bytes admission,
                                                    caskit_ratelimit_decision *decision,
                                                    caskit_error *error);

/*
 * A hit on several subjects, such as a user, an address and everyone. Their limiters must be on one
 * client. It always asks memcached. The parts share their round trips.
 *
 * No limit is passed. If any part refuses, the others are given back, and until then they may
 * refuse other callers. A failure or a crash can leave them spent. The decision is that of the part
 * with the longest wait, or else the least remaining: render headers with that part's policy.
 * A part whose server fails follows its limiter's `on_failure`, unless another part refuses. A
 * degraded admission counts only if the whole call is allowed.
 */
CASKIT_API caskit_status caskit_ratelimit_hit_all(const caskit_ratelimit_part *parts, size_t count,
                                                  caskit_ratelimit_decision *decision,
                                                  caskit_error *error);

/* The same without memcached, as if no part could be sent: each follows its `on_failure`. It is for
 * a call that a full loop cannot start. */
CASKIT_API caskit_status caskit_ratelimit_hit_locally(const caskit_ratelimit_part *parts,
                                                      size_t count,
                                                      caskit_ratelimit_decision *decision,
                                                      caskit_error *error);

/*
 * A hit whose true cost is known later, or that holds a slot. `ticket` has room for
 * CASKIT_RATELIMIT_TICKET_SIZE bytes, and is left empty unless the hit is allowed. Any process can
 * use a ticket. It has a checksum and no signature, so do not take one from a stranger.
 */
CASKIT_API caskit_status caskit_ratelimit_reserve(caskit_ratelimit *limiter,
                                                  const caskit_ratelimit_policy *policy,
                                                  caskit_bytes subject, uint64_t estimate,
                                                  char *ticket, caskit_ratelimit_decision *decision,
                                                  caskit_error *error);

/*
 * Gives a hit its true cost, which may be 0, and frees its slot. A decrease is taken from the hit.
 * An increase is spent now, and is never refused. If the subject was lost or reset meanwhile, the
 * whole cost is spent now. A repeat does nothing while the ticket is among the subject's last 32
 * that were settled.
 *
 * Here and in the next two calls, a ticket that is damaged or another subject's gives
 * CASKIT_INVALID_ARGUMENT, and `on_failure` hides no failure.
 */
CASKIT_API caskit_status caskit_ratelimit_settle(caskit_ratelimit *limiter, caskit_bytes subject,
                                                 const char *ticket, uint64_t cost,
                                                 caskit_error *error);

/* Frees the hit's slot, if it still has one, and leaves its cost. */
CASKIT_API caskit_status caskit_ratelimit_release(caskit_ratelimit *limiter, caskit_bytes subject,
                                                  const char *ticket, caskit_error *error);

/* Starts the lease of the hit's slot again. CASKIT_NOT_FOUND if it has none any more. */
CASKIT_API caskit_status caskit_ratelimit_renew(caskit_ratelimit *limiter, caskit_bytes subject,
                                                const char *ticket, caskit_error *error);

/* Records work that was done, also past a limit or during a block. Later hits wait it off. The
 * decision says what remains, and is always "allowed". It takes no slot and starts no ban, and
 * `on_failure` hides no failure. Its cost is added to what `restore` gives, so enter it in your own
 * records afterwards. */
CASKIT_API caskit_status caskit_ratelimit_charge(caskit_ratelimit *limiter,
                                                 const caskit_ratelimit_policy *policy,
                                                 caskit_bytes subject, uint64_t cost,
                                                 caskit_ratelimit_decision *decision,
                                                 caskit_error *error);

/*
 * Books the earliest turn at which the cost fits and that is not before any other booking. If it is
 * allowed, go ahead after the decision's `wait_ms`. A turn more than `longest_wait_ms` away is
 * refused at once. The policy must have no concurrency rule. `ticket` may be NULL. A degraded
 * decision books nothing, and is that of a plain hit.
 */
CASKIT_API caskit_status caskit_ratelimit_book(caskit_ratelimit *limiter,
                                               const caskit_ratelimit_policy *policy,
                                               caskit_bytes subject, uint64_t cost,
                                               uint64_t longest_wait_ms, char *ticket,
                                               caskit_ratelimit_decision *decision,
                                               caskit_error *error);

/* The same, and sleeps until the turn has come. One that is cancelled leaves its cost spent. */
CASKIT_API caskit_status caskit_ratelimit_wait(caskit_ratelimit *limiter,
                                               const caskit_ratelimit_policy *policy,
                                               caskit_bytes subject, uint64_t cost,
                                               uint64_t longest_wait_ms, char *ticket,
                                               caskit_ratelimit_decision *decision,
                                               caskit_error *error);

/* Refuses the subject's hits for this long from now, in place of any earlier block or ban. A reset
 * lifts it. */
CASKIT_API caskit_status caskit_ratelimit_block(caskit_ratelimit *limiter, caskit_bytes subject,
                                                uint64_t duration_ms, caskit_error *error);

/* Whether a hit would pass. It writes nothing, and always asks memcached. */
CASKIT_API caskit_status caskit_ratelimit_peek(caskit_ratelimit *limiter,
                                               const caskit_ratelimit_policy *policy,
                                               caskit_bytes subject, uint64_t cost,
                                               caskit_ratelimit_decision *decision,
                                               caskit_error *error);

/* Gives back a named admission, once. `refunded`, which may be NULL, gets its cost, or 0 if it is
 * unknown, too old or refunded already. CASKIT_STATE_LOST, and nothing is given back, if the name
 * is not among the subject's last 32 and older ones still count. */
CASKIT_API caskit_status caskit_ratelimit_refund(caskit_ratelimit *limiter, caskit_bytes subject,
                                                 caskit_bytes admission, uint64_t *refunded,
                                                 caskit_error *error);

/* Forgets the subject's history. `forgotten`, which may be NULL, gets 0 if nothing counted against
 * it, as for a subject that is misspelled. */
CASKIT_API caskit_status caskit_ratelimit_forget(caskit_ratelimit *limiter, caskit_bytes subject,
                                                 uint32_t *forgotten, caskit_error *error);

/* The same, for a caller that need not know. */
CASKIT_API caskit_status caskit_ratelimit_reset(caskit_ratelimit *limiter, caskit_bytes subject,
                                                caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
