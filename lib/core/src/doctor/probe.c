/* One request and the beginning of its answer, for peers that may not speak the text protocol. */
#include "doctor/exam.h"

#include "exchange/exchange.h"
#include "store/pipelined/transport.h"

#include <errno.h>

typedef struct probe {
    const ck_system *system;
    int64_t until_us;
    int fd;
    ck_tls *tls;
    short wanted;
    ck_fault fault;
} probe;

/* Returns whether the socket became ready in time. */
static bool await(const probe *self) {
    struct pollfd watched = {.fd = self->fd, .events = self->wanted};
    for (int64_t left_us;
         !watched.revents && (left_us = self->until_us - system_now_us(self->system)) > 0;) {
        self->system->ops->poll(self->system->self, &watched, 1, left_us);
    }
    return watched.revents != 0;
}

static bool connect_to_any(probe *self, const ck_endpoints *endpoints) {
    const ck_system *system = self->system;
    self->wanted = POLLOUT;
    for (size_t i = 0; i < endpoints->count; i++) {
        self->fd = system->ops->connect(system->self, (const struct sockaddr *)&endpoints->at[i],
                                        endpoints->sizes[i]);
        if (self->fd < 0) {
            continue;
        }
        if (await(self) && system->ops->connect_result(system->self, self->fd) == 0) {
            return true;
        }
        system->ops->close(system->self, self->fd);
    }
    return false;
}

static bool shake_hands(probe *self, const caskit_client *client, size_t server) {
    const ck_address *address = &client_server(client, server)->address;
    char host[sizeof address->host];
    caskit__bare_host(host, address);
    self->tls = caskit__tls_new(exchange_of(client)->pipelined->tls, self->system, self->fd, host);
    ssize_t result = -ENOMEM;
    while (self->tls &&
           (result = caskit__tls_handshake(self->tls, &self->wanted, &self->fault)) == -EAGAIN &&
           await(self)) {
    }
    return result > 0;
}

/* The request is small and the socket is new, so one write takes it. */
static void ask(probe *self, caskit_bytes request, ck_probe_answer *answer) {
    const ck_system *system = self->system;
    ssize_t result = self->tls
                         ? caskit__tls_write(self->tls, request, &self->wanted, &self->fault)
                         : system->ops->send(system->self, self->fd, request.data, request.size);
    self->wanted = POLLIN;
    for (bool waits = result > 0; waits && await(self); waits = result == -EAGAIN) {
        char *bytes = answer->bytes;
        size_t size = sizeof answer->bytes;
        result = self->tls ? caskit__tls_read(self->tls, bytes, size, &self->wanted, &self->fault)
                           : system->ops->receive(system->self, self->fd, bytes, size);
    }
}

ck_probe_answer caskit__exam_probe(const ck_exam *exam, bool over_tls, caskit_bytes request) {
    const caskit_client *client = exam->call.client;
    probe self = {.system = &runtime_of(client)->system,
                  .until_us = client_now_us(client) + client_timeout_us(client)};
    ck_probe_answer answer = {0};
    ck_endpoints endpoints;
    if (caskit__pipelined_resolve(&client_server(client, exam->server)->address, &endpoints,
                                  &self.fault) &&
        connect_to_any(&self, &endpoints)) {
        if (!over_tls || shake_hands(&self, client, exam->server)) {
            ask(&self, request, &answer);
        }
        caskit__tls_free(self.tls);
        self.system->ops->close(self.system->self, self.fd);
    }
    return answer;
}
