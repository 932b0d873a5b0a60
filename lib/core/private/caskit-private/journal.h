/*
 * A value that writers append records to, so that they never race for it.
 *
 * A writer appends its record and reads the value in the same round trip. Every reader replays the
 * records in order, and so finds the same verdict for each. Now and then a writer folds the records
 * into the head of the value, by `cas`. Core does the I/O, and never lets a record count twice. The
 * module gives the rules: what the bytes mean, and when a fold is due.
 */
#ifndef CASKIT_PRIVATE_JOURNAL_H
#define CASKIT_PRIVATE_JOURNAL_H

#include <caskit-private/checks.h>
#include <caskit-private/group.h>

/* One caller's record. It comes first in the module's own struct. Set `member.error` and the next
 * three fields, and zero the rest. */
typedef struct ck_journal_entry {
    ck_group_member member;
    bool reads_first; /* The value alone may well answer it. */
    bool needs_cas;   /* It would do harm if it landed late, so it is never appended. */
    bool
        may_be_first; /* There may be no value yet, so an empty one is added ahead of the append. */

    bool is_settled;  /* It has its answer, or has failed. */
    bool awaits_fold; /* The rules set this while the answer holds only if a fold lands. */
    bool fold_failed;
} ck_journal_entry;

static inline ck_journal_entry *ck_next_entry(const ck_journal_entry *entry) {
    return (ck_journal_entry *)entry->member.next;
}

typedef enum ck_record_fate {
    CK_RECORD_FOUND,
    CK_RECORD_ABSENT,    /* It has not landed in this value. */
    CK_RECORD_FORGOTTEN, /* It may have been folded, and its verdict dropped. */
} ck_record_fate;

typedef enum ck_fold_need {
    CK_NO_FOLD,
    CK_FOLD_UNAWAITED, /* It is sent after the last round, and may be lost. */
    CK_FOLD_BEFORE_ANSWERS,
    CK_FOLD_BY_OTHERS, /* The answers wait a moment, so that no next append defeats that fold. */
} ck_fold_need;

/* One read of a value, as the rules see it. */
typedef struct ck_journal_reading {
    const caskit_client *client;
    void *state; /* The module's, for the replayed value. All keys of a call use it in turn. */
    ck_journal_entry *entries;
    int64_t now_ms; /* The wall clock, read after the value. */
    unsigned folds_tried;
    bool takes_appends; /* For `replay` to set: the value has a head, and is not too long. */
} ck_journal_reading;

/* Each append changes the token, so the busier a key is, the more it takes for a fold to win. */
enum {
    /* Past so many records, folds that nobody waits for would only add to the load. */
    CK_BUSY_JOURNAL = 64,
    /* From here on a few writers wait until a fold has won, and the others make way for them. */
    CK_LONG_JOURNAL = 256,
    CK_FIRST_FOLDERS = 4,
    CK_LONG_JOURNAL_TURN = 32,
    /* From here on all writers wait, and none appends after a read. */
    CK_FULL_JOURNAL = 512,
    /* A writer reads right behind its record, so only a stalled one needs a verdict this old. */
    CK_VERDICT_LASTS_MS = 2000,
};

/* How far a fold puts the deadline past a need, since an `append` cannot: a minute to a day. */
static inline int64_t ck_spare_ms(uint64_t needed_ms) {
    return (int64_t)CK_MIN(CK_MAX(needed_ms, 60000), 86400000);
}

/* The records behind a value's head. */
typedef struct ck_journal_tail {
    size_t count;
    /* The reader's own are these, counted from 1. The last is 0 if it has none. */
    size_t first_own;
    size_t last_own;
} ck_journal_tail;

/* Whether one of the reader's records has a number that is a multiple of `every`. */
static inline bool ck_has_turn(ck_journal_tail tail, size_t every) {
    return tail.last_own > 0 && tail.last_own / every > (tail.first_own - 1) / every;
}

/* What the tail's length asks of its reader. `is_due` says whether a short one is worth a fold. */
static inline ck_fold_need ck_fold_by_length(const ck_journal_reading *reading,
                                             ck_journal_tail tail, bool is_due) {
    if (tail.last_own == 0) {
        return CK_NO_FOLD;
    }
    if (tail.count >= CK_FULL_JOURNAL) {
        return CK_FOLD_BEFORE_ANSWERS;
    }
    if (tail.first_own <= CK_BUSY_JOURNAL) {
        return is_due && reading->folds_tried == 0 ? CK_FOLD_UNAWAITED : CK_NO_FOLD;
    }
    if (tail.count < CK_LONG_JOURNAL) {
        return CK_NO_FOLD;
    }
    bool folds = reading->folds_tried > 0 || ck_has_turn(tail, CK_LONG_JOURNAL_TURN) ||
                 tail.first_own < CK_LONG_JOURNAL + CK_FIRST_FOLDERS;
    return folds ? CK_FOLD_BEFORE_ANSWERS : CK_FOLD_BY_OTHERS;
}

/* None of these may wait. `replay` comes first for each reading, and `fold` last. */
typedef struct ck_journal_rules {
    /* Verdicts are dropped so soon that an append is safe only with its read right behind it. */
    bool has_brief_verdicts;
    /* Adds the record, dated `time_ms`, to `out`. */
    void (*encode)(ck_journal_entry *entry, int64_t time_ms, ck_buffer *out);
    /* `value.data` is NULL if there is no value. Fails only for a damaged one. */
    caskit_status (*replay)(ck_journal_reading *reading, caskit_bytes value, caskit_error *error);
    /* For a record that was sent. One that is found takes its answer, or a failure of its own. */
    ck_record_fate (*find)(ck_journal_reading *reading, ck_journal_entry *entry);
    /* Answers from the value alone if the record would change nothing. Returns whether it has. */
    bool (*answer_unwritten)(ck_journal_reading *reading, ck_journal_entry *entry);
    /* Asked of each reading after which all entries are settled. */
    ck_fold_need (*fold_need)(ck_journal_reading *reading);
    /* Writes the value with no record behind its head, and returns its TTL. The records of the
     * entries that are not settled will follow. */
    uint32_t (*fold)(ck_journal_reading *reading, ck_buffer *out);
    /* For a value that keeps few verdicts: each read follows its write within this many keys, so
     * that few folds can come between. With 0 all reads go last, where they cost the least. */
    size_t keys_per_read;
    size_t usual_size; /* Of a value. If not 0, a batch takes the memory for its values at once. */
} ck_journal_rules;

/* Gives each entry its status. A group's members are entries, and its records go in one write. The
 * keys must differ, and each round is one wait for all of them. */
CASKIT_API void caskit__journal_run(ck_call *call, const ck_journal_rules *rules, void *state,
                                    ck_group *groups, size_t count);

#endif
