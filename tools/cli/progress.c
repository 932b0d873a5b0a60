#include "cli/progress.h"

#include "cli/clock.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum {
    REDRAW_MS = 250
};

static const char erase_line[] = "\r\033[K";

/* There is one terminal, so this state is global. */
static struct {
    int64_t due_ms;
    bool shown;
} progress;

void progress_show(const char *format, ...) {
    int64_t now_ms = monotonic_ms();
    if (now_ms < progress.due_ms) {
        return;
    }
    if (progress.due_ms > 0 && isatty(STDERR_FILENO)) {
        va_list arguments;
        va_start(arguments, format);
        fputs(erase_line, stderr);
        vfprintf(stderr, format, arguments);
        va_end(arguments);
        /* A message from elsewhere then overwrites the progress line. */
        fputc('\r', stderr);
        fflush(stderr);
        progress.shown = true;
    }
    progress.due_ms = now_ms + REDRAW_MS;
}

void progress_skip_delay(void) {
    progress.due_ms = 1;
}

void progress_clear(void) {
    if (progress.shown) {
        fputs(erase_line, stderr);
        fflush(stderr);
    }
    progress.shown = false;
}
