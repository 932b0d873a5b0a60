#include "replay_queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FIRST_ROOM = 4096
};

bool replay_queue_add(replay_queue *queue, client_tally *client, int64_t time_ms) {
    if (queue->count == queue->room) {
        size_t room = queue->room > 0 ? 2 * queue->room : FIRST_ROOM;
        replay_request *requests = reallocarray(queue->requests, room, sizeof *requests);
        if (!requests) {
            return false;
        }
        queue->requests = requests;
        queue->room = room;
    }
    queue->requests[queue->count++] = (replay_request){client, time_ms, REPLAY_WAITING};
    return true;
}

static int compare_requests(const void *a, const void *b) {
    const replay_request *left = *(replay_request *const *)a;
    const replay_request *right = *(replay_request *const *)b;
    if (left->client->subject != right->client->subject) {
        return left->client->subject->number < right->client->subject->number ? -1 : 1;
    }
    if (left->time_ms != right->time_ms) {
        return left->time_ms < right->time_ms ? -1 : 1;
    }
    return (left > right) - (left < right);
}

replay_request **replay_queue_order(replay_queue *queue, size_t due) {
    replay_request **order = calloc(queue->count + 1, sizeof(replay_request *));
    if (!order) {
        return NULL;
    }
    size_t count = 0;
    int64_t newest_due_ms = -1;
    for (size_t i = 0; i < queue->count; i++) {
        replay_request *request = &queue->requests[i];
        if (i < due) {
            newest_due_ms = MAX(newest_due_ms, request->time_ms);
        }
        if (request->verdict == REPLAY_WAITING && request->time_ms <= newest_due_ms) {
            order[count++] = request;
        }
    }
    qsort(order, count, sizeof(replay_request *), compare_requests);
    return order;
}

void replay_queue_drop(replay_queue *queue, size_t count) {
    if (count > 0) {
        queue->count -= count;
        memmove(queue->requests, queue->requests + count, queue->count * sizeof *queue->requests);
    }
}

void replay_queue_free(replay_queue *queue) {
    free(queue->requests);
}
