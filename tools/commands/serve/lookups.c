#include "lookups.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REFRESH_MS = 5000,
    MAX_ADDRESSES = 6,
    /* So that threads do not pile up while the name server is silent. */
    MAX_RUNNING = 2 * CASKIT_MAX_SERVERS,
};

typedef struct answer {
    size_t server;
    char addresses[MAX_ADDRESSES * INET6_ADDRSTRLEN]; /* Empty after a failure. */
} answer;

/* The thread owns it, and shares nothing else, so that a stop need not wait for it. */
typedef struct question {
    size_t server;
    int socket;
    char host[NI_MAXHOST];
} question;

static void *look_up(void *argument) {
    question *self = argument;
    answer found = {.server = self->server};
    struct addrinfo *list = NULL;
    if (getaddrinfo(self->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list) != 0) {
        list = NULL;
    }
    size_t count = 0;
    for (const struct addrinfo *each = list; each && count < MAX_ADDRESSES; each = each->ai_next) {
        char text[INET6_ADDRSTRLEN];
        size_t used = strlen(found.addresses);
        if (getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, NULL, 0,
                        NI_NUMERICHOST) == 0) {
            snprintf(found.addresses + used, sizeof found.addresses - used, "%s%s",
                     count++ > 0 ? "," : "", text);
        }
    }
    if (list) {
        freeaddrinfo(list);
    }
    (void)send(self->socket, &found, sizeof found, MSG_NOSIGNAL);
    close(self->socket);
    free(self);
    return NULL;
}

bool lookups_open(lookups *self, const caskit_client *client) {
    *self = (lookups){.client = client, .sockets = {-1, -1}};
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, self->sockets) == 0;
}

void lookups_close(lookups *self) {
    if (self->client && self->sockets[0] >= 0) {
        close(self->sockets[0]);
        close(self->sockets[1]);
    }
}

/* False for a socket's path or an IP address, which need no lookup. */
static bool cut_host(const char *server, char host[NI_MAXHOST]) {
    const char *colon = strrchr(server, ':');
    if (!colon || strpbrk(server, "/[")) {
        return false;
    }
    snprintf(host, NI_MAXHOST, "%.*s", (int)(colon - server), server);
    return inet_pton(AF_INET, host, &(struct in_addr){0}) != 1;
}

void lookups_start(lookups *self, size_t server) {
    question *asked = self->running < MAX_RUNNING ? malloc(sizeof *asked) : NULL;
    if (!asked || !cut_host(caskit_client_server_name(self->client, server), asked->host)) {
        free(asked);
        return;
    }
    asked->server = server;
    asked->socket = fcntl(self->sockets[1], F_DUPFD_CLOEXEC, 0);
    pthread_t thread;
    if (asked->socket >= 0 && pthread_create(&thread, NULL, look_up, asked) == 0) {
        pthread_detach(thread);
        self->running++;
        return;
    }
    if (asked->socket >= 0) {
        close(asked->socket);
    }
    free(asked);
}

void lookups_refresh(lookups *self, int64_t now_ms) {
    if (now_ms >= self->due_at_ms && self->running == 0) {
        self->due_at_ms = now_ms + REFRESH_MS;
        for (size_t server = 0; server < caskit_client_server_count(self->client); server++) {
            lookups_start(self, server);
        }
    }
}

/* A lookup that has failed leaves the last addresses. */
void lookups_finish(lookups *self, caskit_loop *loop) {
    answer found;
    while (recv(self->sockets[0], &found, sizeof found, MSG_DONTWAIT) == sizeof found) {
        self->running--;
        if (found.addresses[0] != '\0') {
            caskit_loop_set_addresses(loop, found.server, found.addresses, NULL);
        }
    }
}
