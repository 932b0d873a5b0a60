/* From prepared hits to their decisions and tickets, for calls on one subject and on several. */
#ifndef CASKIT_RATELIMIT_DECIDE_H
#define CASKIT_RATELIMIT_DECIDE_H

#include "operation.h"

/* For hits or charges. Where a quota lacks its use so far, it asks the program and goes again. */
void caskit__limit_operate_restoring(ck_call *call, limit_operation *const *hits, size_t count);

/* Operates hits, restores the quotas that need it, and degrades those that get no answer. */
void caskit__limit_decide(ck_call *call, limit_operation *const *hits, size_t count);

/* Turns a copy of an admitted hit's record, or that itself, into its give-back or settlement. */
void caskit__limit_refer_to_hit(journal_record *record, const limit_operation *hit,
                                record_kind kind);

/* For an admitted hit. Does nothing unless it has a place for one. */
void caskit__limit_issue_ticket(const limit_operation *hit);

#endif
