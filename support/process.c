#include "process.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void die(const char *what) {
    perror(what);
    fflush(NULL);
    _exit(70);
}

int64_t monotonic_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void sleep_ms(int64_t duration_ms) {
    struct timespec left = {.tv_sec = duration_ms / 1000, .tv_nsec = duration_ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

pid_t process_fork(void) {
    pid_t parent = getpid();
    fflush(NULL);
    pid_t pid = fork();
    if (pid < 0) {
        die("fork");
    }
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) {
        _exit(70);
    }
    return pid;
}

pid_t process_start(const char *format, ...) {
    char command[4096] = "exec ";
    size_t prefix = strlen(command);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + prefix, sizeof command - prefix, format, arguments);
    va_end(arguments);
    pid_t pid = process_fork();
    if (pid == 0) {
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        die("/bin/sh");
    }
    return pid;
}

int process_wait(pid_t pid) {
    int status;
    while (waitpid(pid, &status, 0) < 0) {
        if (errno != EINTR) {
            die("waitpid");
        }
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void process_kill(pid_t pid) {
    if (pid > 0) {
        kill(pid, SIGKILL);
        process_wait(pid);
    }
}

static struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int listen_on_loopback(uint16_t *port) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, 256) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        die("listening on loopback");
    }
    *port = ntohs(address.sin_port);
    return fd;
}

/* The side that closes first stays in TIME_WAIT for a minute. The kernel then gives the port to no
 * other socket, but lets a server that asks for it with SO_REUSEADDR have it. */
uint16_t free_port(void) {
    uint16_t port;
    int listener = listen_on_loopback(&port);
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%u", port);
    int caller = connect_to(address);
    close(accept(listener, NULL, NULL));
    close(caller);
    close(listener);
    return port;
}

int connect_to(const char *address) {
    const char *colon = address[0] == '/' ? NULL : strrchr(address, ':');
    struct sockaddr_in port = loopback(colon ? (uint16_t)strtoul(colon + 1, NULL, 10) : 0);
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    snprintf(path.sun_path, sizeof path.sun_path, "%s", address);
    int fd = socket(colon ? AF_INET : AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        die("socket");
    }
    if ((colon ? connect(fd, (struct sockaddr *)&port, sizeof port)
               : connect(fd, (struct sockaddr *)&path, sizeof path)) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool has_ended(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool await_listener(pid_t pid, const char *address) {
    for (int64_t until_us = monotonic_us() + 20000000; monotonic_us() < until_us; sleep_ms(2)) {
        int fd = connect_to(address);
        if (fd >= 0) {
            close(fd);
        }
        if (has_ended(pid)) {
            return false;
        }
        if (fd >= 0) {
            return true;
        }
    }
    return false;
}
