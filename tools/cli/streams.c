#include "cli/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    OUTPUT_BUFFER_SIZE = 64 << 10
};

/* A process has one standard output, so this state is global. */
static struct {
    int failure;
    bool is_terminal;
    char buffer[OUTPUT_BUFFER_SIZE];
} output;

/* Opens /dev/null for each closed stream, or a socket would take its place, and output would run as
 * commands on the server. Opened the wrong way round, the stream still fails when it is used. */
static bool occupy_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) != fd) {
            return false;
        }
    }
    return true;
}

/* stdio remembers that a write failed, but not why. Nothing is written after a failure, so the
 * output has no holes. */
static ssize_t write_output(void *cookie, const char *bytes, size_t size) {
    (void)cookie;
    size_t done = 0;
    while (done < size && output.failure == 0) {
        ssize_t written = write(STDOUT_FILENO, bytes + done, size - done);
        if (written < 0) {
            output.failure = errno;
        } else {
            done += (size_t)written;
        }
    }
    return (ssize_t)done;
}

static void do_nothing(int number) {
    (void)number;
}

/* Leaves alone a signal that the parent process chose to ignore. */
static void replace_handler(int number, void (*expected)(int), void (*wanted)(int)) {
    struct sigaction current;
    if (sigaction(number, NULL, &current) == 0 && current.sa_handler == expected) {
        sigaction(number, &(struct sigaction){.sa_handler = wanted}, NULL);
    }
}

bool streams_open(void) {
    FILE *recording = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_output});
    if (!recording) {
        return false;
    }
    stdout = recording;
    output.is_terminal = isatty(STDOUT_FILENO);
    setvbuf(stdout, output.buffer, output.is_terminal ? _IOLBF : _IOFBF, sizeof output.buffer);
    /* A message is written in pieces, and must not mix with those of other processes. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    /* These signals would end the command before it can report the write that raised them. Unlike
     * SIG_IGN, a handler is not passed on to the command of `lock run`. */
    replace_handler(SIGPIPE, SIG_DFL, do_nothing);
    replace_handler(SIGXFSZ, SIG_DFL, do_nothing);
    return occupy_closed_streams();
}

bool streams_output_is_terminal(void) {
    return output.is_terminal;
}

int streams_flush(void) {
    fflush(stdout);
    return output.failure;
}

int streams_close(void) {
    /* A network file system may report a failed write only now. */
    if (streams_flush() == 0 && close(STDOUT_FILENO) != 0) {
        output.failure = errno;
    }
    return output.failure;
}

void streams_end_with_reader(void) {
    replace_handler(SIGPIPE, do_nothing, SIG_DFL);
}
