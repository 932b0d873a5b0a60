#include "server.h"

#include "process.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void server_start(server *self, const char *flags) {
    char directory[] = "/tmp/caskit-XXXXXX";
    if (!mkdtemp(directory)) {
        die("mkdtemp");
    }
    *self = (server){0};
    snprintf(self->address, sizeof self->address, "%s/socket", directory);
    snprintf(self->flags, sizeof self->flags, "%s", flags);
    server_restart(self);
}

void server_start_tcp(server *self, const char *flags) {
    *self = (server){0};
    snprintf(self->flags, sizeof self->flags, "%s", flags);
    snprintf(self->address, sizeof self->address, "127.0.0.1:%u", free_port());
    server_restart(self);
}

/* An item size below 512 KiB needs smaller chunks too. Their unit was bytes until 1.6.24, and is
 * kilobytes since. */
const char *server_item_size_flags(unsigned size_kib) {
    static char flags[64];
    bool in_kib =
        process_wait(process_start("sh -c '(echo memcached 1.6.24; memcached -V) | sort -VC'")) ==
        0;
    snprintf(flags, sizeof flags, "-I %uk -o slab_chunk_max=%d", size_kib, in_kib ? 16 : 16384);
    return flags;
}

void server_kill(server *self) {
    process_kill(self->pid);
    self->pid = 0;
}

void server_restart(server *self) {
    server_kill(self);
    const char *colon = strrchr(self->address, ':');
    self->pid = process_start("memcached %s -t 2 -U 0 %s%s %s", geteuid() == 0 ? "-u root" : "",
                              colon ? "-l 127.0.0.1 -p " : "-s ", colon ? colon + 1 : self->address,
                              self->flags);
    if (!await_listener(self->pid, self->address)) {
        die("starting memcached");
    }
}

void server_pause(const server *self) {
    if (self->pid <= 0 || kill(self->pid, SIGSTOP) != 0 ||
        waitpid(self->pid, NULL, WUNTRACED) < 0) {
        die("pausing memcached");
    }
}

void server_resume(const server *self) {
    if (self->pid <= 0 || kill(self->pid, SIGCONT) != 0) {
        die("resuming memcached");
    }
}

void server_stop(server *self) {
    server_kill(self);
    if (self->address[0] == '/') {
        unlink(self->address);
        *strrchr(self->address, '/') = '\0';
        rmdir(self->address);
    }
    self->address[0] = '\0';
}
