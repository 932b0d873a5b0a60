#include "trial.h"

#include <caskit/cart.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* More would keep a small machine so busy that all take longer. */
    MOST_AT_ONCE = 5
};

server nodes[MAX_NODES];
static size_t node_count;

int trial_tear_down(void **state) {
    while (node_count > 0) {
        server_stop(&nodes[--node_count]);
    }
    return fixture_tear_down(state);
}

typedef struct running_trial {
    pid_t pid;
    int log;
} running_trial;

/* Prints its log in one piece, and returns whether it has failed. */
static bool await_trial(running_trial trial) {
    bool failed = process_wait(trial.pid) != 0;
    char text[4096];
    ssize_t size;
    for (off_t at = 0; (size = pread(trial.log, text, sizeof text, at)) > 0; at += size) {
        fwrite(text, 1, (size_t)size, stdout);
    }
    fflush(stdout);
    close(trial.log);
    return failed;
}

int run_side_by_side(const char *name, const struct CMUnitTest *tests, size_t count) {
    running_trial running[MOST_AT_ONCE];
    bool failed = false;
    for (size_t i = 0; i < count + MOST_AT_ONCE; i++) {
        running_trial *slot = &running[i % MOST_AT_ONCE];
        failed |= i >= MOST_AT_ONCE && await_trial(*slot);
        if (i >= count) {
            continue;
        }
        slot->log = memfd_create("log", MFD_CLOEXEC);
        slot->pid = process_fork();
        if (slot->pid == 0) {
            dup2(slot->log, STDOUT_FILENO);
            dup2(slot->log, STDERR_FILENO);
            return fixture_run(name, &tests[i], 1, 0);
        }
    }
    return failed;
}

static void start_with(void (*start)(server *, const char *), size_t count, const char *flags) {
    for (; count > 0; count--, node_count++) {
        require(node_count < MAX_NODES);
        start(&nodes[node_count], flags);
        char variable[24];
        snprintf(variable, sizeof variable, "S%zu", node_count);
        setenv(variable, nodes[node_count].address, 1); // NOLINT(concurrency-mt-unsafe): no thread
    }
}

void start_nodes(size_t count, const char *flags) {
    start_with(server_start, count, flags);
}

void start_tcp_nodes(size_t count, const char *flags) {
    start_with(server_start_tcp, count, flags);
}

const char *node_list(size_t first, size_t last) {
    static char list[MAX_NODES * sizeof nodes[0].address];
    char *end = list;
    for (size_t i = first; i <= last; i++) {
        end += sprintf(end, "%s%s", i > first ? "," : "", nodes[i].address);
    }
    return list;
}

void init_cluster(size_t count) {
    assert_prints(
        shell(CASKIT "cluster init --servers %s | cut -f2-4,6 | uniq", node_list(0, count - 1)), 0,
        "member\tstable\t1\tok\n");
}

caskit_client *client_of(const char *servers) {
    return test_client(&CASKIT_CLIENT_OPTIONS(.servers = servers), NULL);
}

static caskit_status die_at(void *context, const caskit_cluster_progress *progress) {
    const caskit_cluster_progress *fatal = context;
    if (strcmp(progress->step, fatal->step) == 0 && progress->done >= fatal->done) {
        raise(SIGKILL);
    }
    return CASKIT_OK;
}

void kill_changer(const char *servers, const char *step, uint64_t keys) {
    caskit_client *client = client_of(nodes[0].address);
    pid_t pid = process_fork();
    if (pid == 0) {
        caskit_cluster_progress fatal = {.step = step, .done = keys};
        caskit_cluster_change(client, servers,
                              &CASKIT_CLUSTER_OPTIONS(.on_progress = die_at, .context = &fatal),
                              NULL, &fixture.error);
        fprintf(stderr, "the changer has ended by itself: %s\n", fixture.error.message);
        _exit(1);
    }
    assert_int_equal(process_wait(pid), 128 + SIGKILL);
}

void fill_carts(caskit_client *client, size_t count) {
    caskit_cart *carts;
    assert_ok(caskit_cart_open(&carts, client, "default", NULL, &fixture.error));
    for (size_t i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", i);
        assert_ok(caskit_cart_add(carts, CASKIT_STR(name), CASKIT_STR("apple"), i + 1, 0, NULL,
                                  &CASKIT_CART_RESULT(), &fixture.error));
    }
    caskit_cart_close(carts);
}

caskit_status read_cart(caskit_client *client, size_t number) {
    caskit_cart *carts;
    assert_ok(caskit_cart_open(&carts, client, "default", NULL, &fixture.error));
    char name[24];
    snprintf(name, sizeof name, "%zu", number);
    caskit_cart_result cart = CASKIT_CART_RESULT();
    caskit_status status = caskit_cart_read(carts, CASKIT_STR(name), &cart, &fixture.error);
    caskit_cart_lines_free(cart.lines);
    caskit_cart_close(carts);
    assert_int_equal(cart.total_quantity, status == CASKIT_OK ? number + 1 : 0);
    return status;
}

void assert_carts(caskit_client *client, size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_ok(read_cart(client, i));
    }
}

void fill_server(const server *node, const char *prefix, size_t count, int size) {
    FILE *connection = fdopen(connect_to(node->address), "r+");
    require(connection);
    for (size_t i = 0; i < count; i++) {
        fprintf(connection, "set %s%zu 0 0 %d noreply\r\n%*s\r\n", prefix, i, size, size, "");
    }
    fputs("version\r\n", connection);
    fflush(connection);
    char line[80];
    while (fgets(line, sizeof line, connection) && strncmp(line, "VERSION", 7) != 0) {
    }
    fclose(connection);
}

size_t count_keys(const server *node, const char *prefix) {
    char *keys = server_keys(node);
    size_t count = 0;
    for (const char *key = keys; *key; key = strchr(key, '\n') + 1) {
        count += strncmp(key, prefix, strlen(prefix)) == 0;
    }
    free(keys);
    return count;
}
