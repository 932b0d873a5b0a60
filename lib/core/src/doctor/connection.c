/* A pipelined connection to addresses of the check's choice, whatever the client's transport. */
#include "doctor/exam.h"

#include "exchange/exchange.h"

static void converse(const caskit_client *client, const ck_transport_ops *ops, void *connection,
                     ck_wire_batch *wire_batch) {
    const ck_system *system = &runtime_of(client)->system;
    int64_t until_us = system_now_us(system) + client_timeout_us(client);
    ops->submit(connection, wire_batch);
    for (int64_t left_us; wire_batch->pending > 0;) {
        if ((left_us = until_us - system_now_us(system)) <= 0) {
            ops->withdraw(connection, wire_batch);
            return;
        }
        struct pollfd watched = ops->watch(connection);
        system->ops->poll(system->self, &watched, 1, left_us);
        ops->progress(connection, watched.revents, 0);
    }
}

bool caskit__exam_send(const ck_exam *exam, const ck_endpoints *endpoints, ck_request *requests,
                       size_t count, ck_fault *fault) {
    const caskit_client *client = exam->call.client;
    ck_transport transport = caskit__pipelined_transport(exchange_of(client)->pipelined);
    _Atomic unsigned first_endpoint = 0;
    ck_connection_order order = {.address = &client_server(client, exam->server)->address,
                                 .first_endpoint = &first_endpoint,
                                 .endpoints = endpoints};
    void *connection = transport.ops->open(transport.self, &order, fault);
    if (!connection) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        requests[i].next_on_connection = i + 1 < count ? &requests[i + 1] : NULL;
    }
    ck_wire_batch wire_batch = {.first = requests, .pending = count};
    converse(client, transport.ops, connection, &wire_batch);
    bool answered = true;
    for (size_t i = 0; answered && i < count; i++) {
        const ck_request *request = &requests[i];
        if (request->reply != CK_DONE && request->reply != CK_MISSING) {
            answered = caskit__fault(fault, "%s",
                                     request->cause ? request->cause : wire_batch.fault.cause);
        } else if (request->into && request->into->failed) {
            answered = caskit__fault(fault, CK_CAUSE_NO_MEMORY);
        }
    }
    transport.ops->close(connection);
    return answered;
}
