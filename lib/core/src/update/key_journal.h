/* A group's way into one journal, as a series of stages. No I/O: journal.c sends its requests. */
#ifndef CASKIT_KEY_JOURNAL_H
#define CASKIT_KEY_JOURNAL_H

#include <caskit-private/journal.h>

/* Each stage but CK_JOURNAL_CARRY ends with a read of the value. */
typedef enum ck_journal_stage {
    CK_JOURNAL_READ,
    CK_JOURNAL_APPEND,
    CK_JOURNAL_CARRY, /* An `add` or a `cas` of the folded value, with the records behind it. */
    CK_JOURNAL_FOLD,  /* All have their answers, which must wait for a fold. */
    CK_JOURNAL_FINISHED,
} ck_journal_stage;

/* Set the fields up to `group`, and zero the rest. */
typedef struct ck_key_journal {
    ck_call *call;
    const ck_journal_rules *rules;
    void *state;
    ck_group *group;

    ck_journal_stage stage;
    ck_item item;
    ck_buffer value;
    ck_request write;
    ck_buffer empty_value;
    ck_request creation; /* Adds that. Its reply is of no use, since the append's tells as much. */
    bool creates;        /* In this round. */
    int64_t dated_ms;    /* The time in the records. */
    bool sent;           /* A copy of the unsettled records may be in the value. */
    bool in_doubt;       /* Or may yet land there. */
    bool repeatable;     /* That copy is in a `cas`, so another `cas` cannot make it two. */
    unsigned appends_refused;
    unsigned folds_tried;
    bool must_back_off;   /* Before it folds again. */
    bool lost_race;       /* In this round. */
    bool makes_way;       /* For another writer's fold, after the last round. */
    bool folds_unawaited; /* `write` is a fold to send after the last round. */
} ck_key_journal;

/* `now_ms` is the wall clock. */
void caskit__key_journal_start(ck_key_journal *self, int64_t now_ms);
/* Takes in a round's replies. With `reads_again`, a read that got no reply is made again. */
void caskit__key_journal_take_replies(ck_key_journal *self, bool reads_again);
/* Ends it with the failure in the call's error, but for answers that hold without a fold. */
void caskit__key_journal_fail(ck_key_journal *self, caskit_status status);

#endif
