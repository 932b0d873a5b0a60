/* The one place where a reply that a round has given is changed: to send a request again, or
 * because its answer does not count. */
#ifndef CASKIT_ROUTING_REPLIES_H
#define CASKIT_ROUTING_REPLIES_H

#include "routing/owner_check.h"

/* Right after a round, for each server batch. Makes pending again what a dead connection has lost,
 * if that is safe, and returns whether there was any. `check` may be NULL. */
bool caskit__replies_resend(ck_call *call, ck_server_batch *server_batch, ck_owner_check *check);

/* Rounds on the client's own behalf, until nothing is to be sent again. They are not counted.
 * For direct requests. */
void caskit__send_with_retry(ck_call *call, ck_request *batch, int64_t until_us);

/* Whether a placeholder may be among them, which must read as missing. */
bool caskit__replies_have_placeholder(const ck_request *batch);

/* Once the checks have their readings: holds, or puts in doubt, each answer that does not count. */
void caskit__replies_judge(const ck_review *review, ck_request *batch);

/* Fails the held requests that meet an obstacle, or `all` for lack of time. Returns whether any is
 * still held. */
bool caskit__replies_fail_held(const ck_review *review, ck_request *batch, bool all);

/* Makes the held requests pending again. */
void caskit__replies_release_held(const ck_review *review, ck_request *batch);

#endif
