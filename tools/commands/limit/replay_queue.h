/* Requests that are read and not yet printed. They are judged by time, and leave as they came. */
#ifndef TOOLS_REPLAY_QUEUE_H
#define TOOLS_REPLAY_QUEUE_H

#include "replay_tally.h"

typedef enum replay_verdict {
    REPLAY_WAITING,
    REPLAY_ALLOWED,
    REPLAY_REFUSED,
} replay_verdict;

typedef struct replay_request {
    client_tally *client;
    int64_t time_ms;
    replay_verdict verdict;
} replay_request;

/* Begin with zeros. */
typedef struct replay_queue {
    replay_request *requests; /* In the order of the input. */
    size_t count;
    size_t room;
} replay_queue;

/* False when out of memory. */
bool replay_queue_add(replay_queue *queue, client_tally *client, int64_t time_ms);

/*
 * Lists the requests to judge so that the first `due` have their verdicts: those, and any later
 * ones that are no newer. Each client's requests come together and by time, since clients do not
 * affect each other. The list ends in NULL and the caller frees it; NULL when out of memory.
 */
replay_request **replay_queue_order(replay_queue *queue, size_t due);

void replay_queue_drop(replay_queue *queue, size_t count);
void replay_queue_free(replay_queue *queue);

#endif
