/*
 * The client: a list of memcached servers and the connections to them.
 *
 * Promises. One deadline bounds each call, with its connects, retries and back-off (for a batch,
 * each chunk of 1,000 keys), but for the lookup of a host name. A write's reply gets half of the
 * time that is left, so that a lost one can still be found out. Once a server has been silent for
 * three quarters of the time-out, calls that need it fail at once, and one call tries it again
 * every 500 ms. A key never moves because its server is down. Of two clients whose lists place keys
 * differently, and that reach a common server within 10 s, the later gets CASKIT_MISMATCH. The
 * client starts no thread, handles no signal and prints nothing. A password appears in no message.
 *
 * Transports. The pipelined one is the default. It sends a whole batch in one round trip, and has
 * TLS and logins. libmemcached 1.1.4 waits for each write in turn, and has these gaps:
 * - It starts its wait anew for each fragment of one reply, or of `stats` that never end. When two
 *   signals interrupt one wait, it can time out early or lose its time-out: block them in calling
 *   threads. The answer is still right, or an error.
 * - A peer that imitates memcached and then lies can make it abort (a store answered with another
 *   command's line), crash or overwrite memory (a VALUE of absurd length or key), or take a wrong
 *   line for a proper reply. memcached never does that.
 * - A limiter writes by `cas` there, which conflicts on a hot subject.
 *
 * A server that pauses. Its pause shortens no lifetime: caskit reads the server's clock once for
 * each connection, and sends dates. That needs the `stats` command, and no proxy in between.
 *
 * Eviction and restart. The client reconnects by itself. Each module says what lost data means.
 *
 * Threads and fork. One client serves any number of threads, and goes on working in parent and
 * child after fork. It holds a connection per server for each thread that is in a call; on the
 * pipelined transport, threads past `max_connections` share those. Do not cancel such a thread.
 *
 * Round trips. None until a module's call needs one. Then one a second checks the server list.
 */
#ifndef CASKIT_CLIENT_H
#define CASKIT_CLIENT_H

#include <caskit/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CASKIT_MAX_SERVERS 100

/* For `cache_bytes`, where 0 means the default. */
#define CASKIT_NO_CACHE UINT64_MAX

typedef struct caskit_client caskit_client;

typedef enum caskit_transport {
    CASKIT_TRANSPORT_AUTO = 0, /* The pipelined one. */
    CASKIT_TRANSPORT_LIBMEMCACHED = 1,
    CASKIT_TRANSPORT_PIPELINED = 2,
} caskit_transport;

typedef struct caskit_client_options {
    size_t struct_size;
    /* "host[:port]", "[ipv6][:port]" or "/socket/path", separated by commas, semicolons or white
     * space. "tls://" before a host asks for TLS, and "memcached://" changes nothing. All clients
     * must spell each host and port alike, in any order. For a cluster (cluster.h), any of its
     * members in any spelling will do. Each name must stand for one server, so a configuration
     * endpoint (a name with ".cfg.") is refused. Default "127.0.0.1:11211". */
    const char *servers;
    /* Clients in different namespaces share no state. Default "". */
    const char *key_namespace;
    uint64_t timeout_ms;   /* The deadline of a call. Default 1,000. */
    uint64_t max_attempts; /* Writes of one key in one call. Default 1,000. */
    /* Room for the values that one thread wrote last, which saves the next update of each its
     * read. Default 2 MiB. */
    uint64_t cache_bytes;

    /* Stand-ins for time and chance. Each is optional, and is called from every calling thread. */
    void *hook_context;
    int64_t (*wall_clock_us)(void *context);      /* Since 1970. */
    int64_t (*monotonic_clock_us)(void *context); /* Since any fixed moment. */
    void (*sleep_us)(void *context, int64_t duration_us);
    uint64_t (*random)(void *context); /* Must not repeat across clients or after fork. */

    uint64_t transport;       /* A caskit_transport. */
    uint64_t max_connections; /* Pipelined: to each server, for any number of threads. Default 8. */

    /* For "tls://" servers, with TLS 1.2 or later. The files are PEM, and are read at once. */
    const char *tls_ca_file;     /* Whom to trust. Default: the system's CAs. */
    const char *tls_cert_file;   /* The client's certificate, if the servers want one. */
    const char *tls_key_file;    /* Its key, with no passphrase. Default: in `tls_cert_file`. */
    const char *tls_server_name; /* What the servers' certificates name. Default: each host. */

    /* memcached's text login (-Y), on every server. SASL is not supported. */
    const char *user;
    const char *password;

    /* 1 says that the servers are a cluster (cluster.h), so that a missing record is an error. */
    uint64_t cluster;
    /* 1 neither compares the list with other clients' nor claims the servers for it. Only for a
     * tool that works on single servers, with keys of its own. */
    uint64_t skip_list_check;
} caskit_client_options;
#define CASKIT_CLIENT_OPTIONS(...) CASKIT_STRUCT(caskit_client_options, __VA_ARGS__)

/* Totals since the client was made. */
typedef struct caskit_counts {
    size_t struct_size;
    uint64_t calls; /* Calls that needed a server. */
    /* Waits for replies, from one server or several; not for set-up, or for the cluster's record.
     */
    uint64_t round_trips;
    uint64_t conflicts; /* Writes that lost to another writer. */
    uint64_t retries;   /* Requests made again, after a conflict or a broken connection. */
    uint64_t errors;    /* Calls that failed; "not found" is not counted. */
} caskit_counts;
#define CASKIT_COUNTS() CASKIT_STRUCT(caskit_counts, )

/* Checks the options and does not connect. Free every handle on the client before the client. */
CASKIT_API caskit_status caskit_client_new(caskit_client **client,
                                           const caskit_client_options *options,
                                           caskit_error *error);
CASKIT_API void caskit_client_free(caskit_client *client);

/* Closes the connections of blocking calls. A call in flight finishes first, and a later one
 * connects again. */
CASKIT_API void caskit_client_disconnect(caskit_client *client);

CASKIT_API caskit_status caskit_client_counts(const caskit_client *client, caskit_counts *counts,
                                              caskit_error *error);

/* Those of the list, and behind them any that a cluster's records have named so far. */
CASKIT_API size_t caskit_client_server_count(const caskit_client *client);

/* Lends "host:port" or a socket's path; NULL past the last server. */
CASKIT_API const char *caskit_client_server_name(const caskit_client *client, size_t index);

/* 1 if the list has "tls://" before that server. */
CASKIT_API int caskit_client_server_has_tls(const caskit_client *client, size_t index);

#ifdef __cplusplus
}
#endif

#endif
