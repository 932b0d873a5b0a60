/* `caskit serve`: its start, its event loop, its reloads and its stop. */
#include "cli/clock.h"
#include "commands/tables.h"
#include "limit_call.h"
#include "limiters.h"
#include "lookups.h"
#include "routes.h"
#include "settings.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    LONGEST_WAIT_MS = 1000,
    LONGEST_STOP_MS = 5000,
    MAX_EVENTS = 64,
    /* Descriptors for memcached, for lookups, and for connections that are being closed. */
    OTHER_FILES = 512,
};

typedef struct process {
    cli_context *cli;
    service service;
    open_limiter *limiters;
    lookups lookups;
    socket_address wanted; /* As the settings had it at the start, when the port may be 0. */
    socket_address address;
    int listener;
    int poller;
    int signals;
    int64_t stop_at_ms; /* 0 until it is told to stop. */
} process;

static bool watch(const process *self, int descriptor) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
    return epoll_ctl(self->poller, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

/* A socket that cannot be watched makes its calls time out. */
static void on_socket(void *self, int socket, uint32_t events) {
    struct epoll_event event = {.events = (events & CASKIT_READABLE ? EPOLLIN : 0U) |
                                          (events & CASKIT_WRITABLE ? EPOLLOUT : 0U),
                                .data.fd = socket};
    int poller = ((process *)self)->poller;
    if (epoll_ctl(poller, events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, socket, &event) != 0 && events) {
        epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event);
    }
}

static void on_lookup(void *self, size_t server) {
    lookups_start(&((process *)self)->lookups, server);
}

static void reload(process *self) {
    service *running = &self->service;
    socket_address wanted;
    serve_config *config = settings_read(self->cli, &wanted);
    running->reload_failed = !config || !settings_check_token(config, &self->address) ||
                             !limiters_lend(&self->limiters, running->client, config);
    if (running->reload_failed) {
        cli_warn("the reload has failed, so the old settings stay");
        config_release(config);
        return;
    }
    if (memcmp(&wanted.local, &self->wanted.local, sizeof wanted.local) != 0 ||
        config->max_connections != running->config->max_connections ||
        config->request_timeout_ms != running->config->request_timeout_ms) {
        cli_warn("listen, max_connections and request_timeout change only with a restart");
    }
    config_release(running->config);
    running->config = config;
    cli_warn("reloaded");
}

static void stop_listening(process *self) {
    if (self->service.http) {
        http_drain(self->service.http);
    }
    if (self->listener >= 0) {
        listener_close(self->listener, &self->address);
        self->listener = -1;
    }
}

static void take_signals(process *self) {
    struct signalfd_siginfo signal;
    while (read(self->signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGHUP) {
            reload(self);
        } else {
            /* A second signal ends the wait for requests in flight. */
            self->stop_at_ms = monotonic_ms() + (self->stop_at_ms ? 0 : LONGEST_STOP_MS);
            http_run(self->service.http);
            stop_listening(self);
        }
    }
}

static int64_t sooner(int64_t timeout_ms, int64_t other_ms) {
    return other_ms >= 0 && other_ms < timeout_ms ? other_ms : timeout_ms;
}

static void run_one_turn(process *self) {
    service *running = &self->service;
    int64_t timeout_ms = sooner(sooner(LONGEST_WAIT_MS, http_timeout_ms(running->http)),
                                caskit_loop_timeout_ms(running->loop));
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(self->poller, events, MAX_EVENTS, (int)timeout_ms);
    for (const struct epoll_event *each = events; each < events + count; each++) {
        if (each->data.fd == self->signals) {
            take_signals(self);
        } else if (each->data.fd == self->lookups.sockets[0]) {
            lookups_finish(&self->lookups, running->loop);
        } else if (each->data.fd != http_descriptor(running->http)) {
            caskit_loop_progress(running->loop, each->data.fd,
                                 (each->events & ~(uint32_t)EPOLLOUT ? CASKIT_READABLE : 0) |
                                     (each->events & ~(uint32_t)EPOLLIN ? CASKIT_WRITABLE : 0));
        }
    }
    limit_calls_finish(running);
    http_run(running->http);
    /* The calls of all the requests that have just been read go out together. */
    if (caskit_loop_timeout_ms(running->loop) == 0) {
        caskit_loop_progress(running->loop, CASKIT_NO_SOCKET, 0);
        limit_calls_finish(running);
    }
    lookups_refresh(&self->lookups, monotonic_ms());
}

/* Returns how many connections the limit on open files has room for. */
static uint64_t make_room_for(uint64_t connections) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) {
        return connections;
    }
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max >= connections + OTHER_FILES) {
        return connections;
    }
    uint64_t room = files.rlim_max > UINT64_C(2) * OTHER_FILES ? files.rlim_max - OTHER_FILES
                                                               : files.rlim_max / 2;
    if (room < connections) {
        cli_warn("the limit on open files leaves room for only %" PRIu64 " connections", room);
    }
    return room < connections ? room : connections;
}

static bool start_events(process *self) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    self->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    self->poller = epoll_create1(EPOLL_CLOEXEC);
    return (watch(self, self->signals) && lookups_open(&self->lookups, self->cli->client) &&
            watch(self, self->lookups.sockets[0])) ||
           cli_fail(self->cli, CLI_FAILED, "cannot start: %s", strerror(errno));
}

static bool start_listening(process *self) {
    service *running = &self->service;
    const char *fault = http_load();
    if (fault) {
        return cli_fail(self->cli, CLI_FAILED, "cannot start: %s", fault);
    }
    char text[ADDRESS_TEXT_SIZE];
    self->address = self->wanted;
    self->listener = listener_open(&self->address);
    if (self->listener >= 0) {
        running->http = http_start(
            (http_options){.listener = self->listener,
                           .max_connections = make_room_for(running->config->max_connections),
                           .request_timeout_ms = running->config->request_timeout_ms,
                           .on_request = route,
                           .context = running});
    }
    bool ok = running->http && watch(self, http_descriptor(running->http));
    const char *cause = strerror(errno);
    socket_address_text(&self->address.any, text);
    if (ok) {
        cli_warn("listening on %s", text);
    }
    return ok || cli_fail(self->cli, CLI_FAILED, "cannot listen on %s: %s", text, cause);
}

static void run_until_stopped(process *self) {
    cli_context *cli = self->cli;
    service *running = &self->service;
    caskit_loop_options options =
        CASKIT_LOOP_OPTIONS(.on_socket = on_socket, .on_lookup = on_lookup, .context = self,
                            .max_calls = CASKIT_LOOP_MAX_CALLS);
    if (start_events(self) &&
        cli_ok(cli, caskit_loop_new(&running->loop, cli->client, &options, &cli->error)) &&
        start_listening(self)) {
        while (!self->stop_at_ms ||
               (http_is_busy(running->http) && monotonic_ms() < self->stop_at_ms)) {
            run_one_turn(self);
        }
    }
    stop_listening(self);
    limit_calls_cancel(running);
    http_free(running->http);
    caskit_loop_free(running->loop);
    json_record_clear(&running->json);
    lookups_close(&self->lookups);
    close(self->signals);
    close(self->poller);
}

static void serve(cli_context *cli) {
    process self = {.cli = cli, .service.client = cli->client, .listener = -1};
    serve_config *config = self.service.config = settings_read(cli, &self.wanted);
    if (!config || !limiters_lend(&self.limiters, cli->client, config)) {
        cli_raise_exit(cli, CLI_USAGE);
    } else if (!cli_has(cli, "--check")) {
        run_until_stopped(&self);
    }
    config_release(self.service.config);
    limiters_close(self.limiters);
}

static const cli_option serve_options[] = {
    {"--listen", "ADDRESS", "PORT, IP:PORT or a socket's path (default: 127.0.0.1:8081)", false},
    {"--limit", "NAME=RULES", "a limit, as in api=100/1m or api=5/1s,100/1m", true},
    {"--config", "FILE", "a YAML file of settings and limits, which SIGHUP reads again", false},
    {"--check", NULL, "only check the settings: exit 0 if they are good, and else 2", false},
    {0},
};

const cli_command serve_commands[] = {
    {
        .name = "serve",
        .arguments = "--limit NAME=RULES... | --config FILE",
        .options = serve_options,
        .summary = "Offer rate limits over HTTP, to proxies and any language",
        .details =
            "/auth/NAME answers a proxy's forward authentication with 200 or 429, by the "
            "client's address. /v1/hit takes a POST of {\"limit\": NAME, \"subject\": TEXT}. "
            "There are also /metrics and /healthz. Any number of copies share their limits. "
            "An address that other machines can reach needs $CASKIT_SERVE_TOKEN. SIGTERM "
            "stops it once the requests in flight are answered. docs/serve.md has the rest.",
        .example = "caskit serve --listen 127.0.0.1:8081 --limit api=100/1m",
        .run = serve,
    },
    {0},
};
