#include "fuzz.h"

#include "holding.h"
#include "once_record.h"
#include "queue.h"

/* Whatever is accepted has a TTL that the server takes as one, and can be written again. */
FUZZ_TARGET(lock_holding) {
    lock_holding holding;
    if (!caskit__holding_decode(&holding, fuzz_body(input, "lock"))) {
        return;
    }
    fuzz_check(caskit__holding_ttl_ms(&holding) <= 30 * 86400 * 1000U);
    fuzz_check(holding.label.size <= CASKIT_LOCK_MAX_LABEL_SIZE);
    ck_buffer out = {0};
    caskit__holding_encode(&out, &holding);
    lock_holding again;
    fuzz_check(caskit__holding_decode(&again, caskit__buffer_bytes(&out)));
    fuzz_check(again.fence == holding.fence && again.holder == holding.holder);
    caskit__buffer_free(&out);
}

/* A waiter who joins a queue that was accepted leaves one that is accepted too. */
FUZZ_TARGET(lock_queue) {
    static lock_queue queue, again;
    if (!caskit__queue_decode(&queue, fuzz_body(input, "lockwait"))) {
        return;
    }
    lock_ticket ticket = {.number = caskit__queue_next_number(&queue, 1), .waiter = 1};
    if (caskit__queue_find(&queue, ticket.waiter) == queue.count) {
        caskit__queue_insert(&queue, ticket);
    }
    caskit__queue_drop_dead(&queue, false, 1);
    ck_buffer out = {0};
    caskit__queue_encode(&out, &queue);
    fuzz_check(caskit__queue_decode(&again, caskit__buffer_bytes(&out)));
    fuzz_check(again.count == queue.count);
    caskit__buffer_free(&out);
}

FUZZ_TARGET(once_record) {
    once_record record, again;
    if (!caskit__once_decode(&record, fuzz_body(input, "once"))) {
        return;
    }
    ck_buffer out = {0};
    caskit__once_encode(&out, &record);
    fuzz_check(caskit__once_decode(&again, caskit__buffer_bytes(&out)));
    fuzz_check(again.is_done == record.is_done && again.ticket == record.ticket);
    caskit__buffer_free(&out);
}
