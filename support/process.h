/* Child processes, time and loopback sockets. A failure of the machine ends the program. */
#ifndef SUPPORT_PROCESS_H
#define SUPPORT_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Prints `what` with errno, and exits. */
_Noreturn void die(const char *what);

int64_t monotonic_us(void);
void sleep_ms(int64_t duration_ms);

/* A fork whose child is killed when the calling thread ends, so that nothing is left running. */
pid_t process_fork(void);

/* Runs a shell command in such a child. The shell becomes the command, which keeps its ID. */
pid_t process_start(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The exit code, or 128 plus the signal. */
int process_wait(pid_t pid);
void process_kill(pid_t pid);

/* Listens on a free loopback port. */
int listen_on_loopback(uint16_t *port);
uint16_t free_port(void);

/* Connects to "127.0.0.1:PORT" or to a socket's path. -1 if nothing listens there. */
int connect_to(const char *address);

/* Waits until the process listens there. False if it ends first, or after 20 s. */
bool await_listener(pid_t pid, const char *address);

#endif
