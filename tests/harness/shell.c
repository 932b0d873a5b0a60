#include "shell.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *take_contents(int fd, size_t *size) {
    off_t end = lseek(fd, 0, SEEK_END);
    char *contents = end < 0 ? NULL : calloc(1, (size_t)end + 1);
    if (!contents || pread(fd, contents, (size_t)end, 0) != end) {
        die("reading a command's output");
    }
    close(fd);
    *size = (size_t)end;
    return contents;
}

const shell_result *shell(const char *format, ...) {
    static shell_result result;
    char script[8192];
    int prefix = snprintf(script, sizeof script,
                          "set -o pipefail; export CASKIT_SERVERS='%s'; exec </dev/null; ",
                          fixture.server_count ? fixture.server_list : "/nonexistent");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(script + prefix, sizeof script - (size_t)prefix, format, arguments);
    va_end(arguments);

    int out = memfd_create("out", MFD_CLOEXEC);
    int err = memfd_create("err", MFD_CLOEXEC);
    /* Appending keeps the lines of parallel commands from overwriting each other. */
    require(fcntl(out, F_SETFL, O_APPEND) == 0 && fcntl(err, F_SETFL, O_APPEND) == 0);
    pid_t pid = process_fork();
    if (pid == 0) {
        dup2(out, STDOUT_FILENO);
        dup2(err, STDERR_FILENO);
        execlp("bash", "bash", "-c", script, (char *)NULL);
        die("bash");
    }
    free(result.out);
    free(result.err);
    result.exit_code = process_wait(pid);
    result.err = take_contents(err, &result.out_size);
    result.out = take_contents(out, &result.out_size);
    return &result;
}

static void check_exit(const shell_result *result, int code, const char *file, int line) {
    if (result->exit_code != code) {
        fail_test(file, line, "exit %d, not %d\nout: %.400s\nerr: %.400s", result->exit_code, code,
                  result->out, result->err);
    }
}

void check_prints(const shell_result *result, int code, const char *text, const char *file,
                  int line) {
    check_exit(result, code, file, line);
    if (strcmp(result->out, text) != 0) {
        fail_test(file, line, "printed '%.400s', not '%.400s'", result->out, text);
    }
}

void check_warns(const shell_result *result, int code, const char *part, const char *file,
                 int line) {
    check_exit(result, code, file, line);
    check_contains(result->err, part, file, line);
}
