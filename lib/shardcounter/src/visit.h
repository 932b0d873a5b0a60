/* One counter's part in a survey, and the rules that decide its next stage. Pure. */
#ifndef CASKIT_SHARDCOUNTER_VISIT_H
#define CASKIT_SHARDCOUNTER_VISIT_H

#include "shards.h"
#include "survey.h"

typedef enum visit_stage {
    TO_READ_BASE,
    TO_READ_SHARDS,
    TO_CONFIRM, /* What it found counts if the base has not changed meanwhile. */
    TO_COMMIT,
    TO_ACTIVATE,
    TO_RETRY, /* After a pause, since a rival or a fault got in the way. */
    ANSWERED,
    FAILED,
} visit_stage;

typedef struct counter_visit {
    ck_key key;
    ck_hash name;
    size_t original; /* The first visit with this key, which answers for both. */
    visit_stage stage;
    caskit_status status; /* FAILED */
    bool creates;         /* Makes a blank base if there is none. */
    bool matched;         /* The base was still the one that was read. */
    bool must_recheck;    /* A restore has written, and has yet to see its shards in that base. */
    bool may_have_written;
    uint64_t incarnation; /* The envelope's, or 0 if there is no base. */
    uint64_t version;
    counter_base base;
    shard_run shards;
} counter_visit;

/* Sets the stage of a visit whose shards have been read, and changes its base to what is to be
 * written or answered. Returns any failure. */
caskit_status caskit__visit_plan(counter_visit *visit, const survey_request *request,
                                 caskit_error *error);

#endif
