/* A pipelined connection to addresses of the check's choice, whatever the client's transport. */
#include "doctor/doctor.h"

#include "client/client.h"

#include <caskit-private/checks.h>

static void converse(const caskit_client *client, const ck_transport_ops *ops, void *link,
                     ck_shipment *shipment) {
    const ck_system *system = &client->system;
    int64_t until_us = system_now_us(system) + client_timeout_us(client);
    ops->submit(link, shipment);
    for (int64_t left_us; shipment->pending > 0;) {
        if ((left_us = until_us - system_now_us(system)) <= 0) {
            ops->withdraw(link, shipment);
            return;
        }
        struct pollfd watched = ops->watch(link);
        system->ops->poll(system->self, &watched, 1, left_us);
        ops->progress(link, watched.revents, 0);
    }
}

bool caskit__exam_send(const ck_exam *exam, const ck_endpoints *endpoints, ck_request *requests,
                       size_t count, ck_fault *fault) {
    const caskit_client *client = exam->call.client;
    ck_transport transport = caskit__pipelined_transport(client->pipelined);
    _Atomic unsigned first_endpoint = 0;
    ck_link_order order = {.address = &client_server(client, exam->server)->address,
                           .first_endpoint = &first_endpoint,
                           .endpoints = endpoints};
    void *link = transport.ops->open(transport.self, &order, fault);
    if (!link) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        requests[i].next_on_link = i + 1 < count ? &requests[i + 1] : NULL;
    }
    ck_shipment shipment = {.first = requests, .pending = count};
    converse(client, transport.ops, link, &shipment);
    bool answered = true;
    for (size_t i = 0; answered && i < count; i++) {
        const ck_request *request = &requests[i];
        if (request->reply != CK_DONE && request->reply != CK_MISSING) {
            answered =
                caskit__fault(fault, "%s", request->cause ? request->cause : shipment.fault.cause);
        } else if (request->into && request->into->failed) {
            answered = caskit__fault(fault, CK_CAUSE_NO_MEMORY);
        }
    }
    transport.ops->close(link);
    return answered;
}
