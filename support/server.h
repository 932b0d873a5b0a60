/* A private memcached, which dies with the thread that started it. */
#ifndef SUPPORT_SERVER_H
#define SUPPORT_SERVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct server {
    pid_t pid; /* 0 while it is down. */
    char address[64];
    char flags[160];
} server;

/* On a unix socket, or on a free loopback port. `flags` are more of memcached's options. */
void server_start(server *self, const char *flags);
void server_start_tcp(server *self, const char *flags);

/* The flags for an item size (-I) from 16 KiB up, on any version. Lent until the next call. */
const char *server_item_size_flags(unsigned size_kib);

/* As in a crash. It can be started again, empty, at the same address. */
void server_kill(server *self);
/* Kills it first if it is up. */
void server_restart(server *self);
/* A paused server accepts connections and stays silent. */
void server_pause(const server *self);
void server_resume(const server *self);
/* For good. */
void server_stop(server *self);

/* These speak the text protocol themselves, so they do not depend on the code under test. */

void server_flush(const server *self);
bool server_delete(const server *self, const char *key);
void server_set(const server *self, const char *key, const void *value, size_t size);
/* NULL for a miss. The caller frees the value, which has a NUL after it. */
char *server_get(const server *self, const char *key, size_t *size);
/* Seconds left: -1 for no end, -2 for a miss. */
int64_t server_ttl(const server *self, const char *key);
/* One of the numbers of `stats`. */
uint64_t server_stat(const server *self, const char *name);
/* Deletes the notes of server lists, which every client leaves, in the default namespace. */
void server_forget_lists(const server *self);
/* Every key but those notes, each followed by a line feed. The caller frees the text. */
char *server_keys(const server *self);

#endif
