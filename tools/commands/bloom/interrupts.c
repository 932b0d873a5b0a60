#include "interrupts.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

static volatile sig_atomic_t deferring;
static volatile sig_atomic_t pending;

static void end_by(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number) {
    if (!deferring || (number == SIGINT && pending)) {
        end_by(number);
    }
    pending = number;
}

/* Leaves alone a signal that the parent process chose to ignore, as nohup does. */
static void catch_signal(int number) {
    struct sigaction current;
    if (sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_DFL) {
        sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
    }
}

void interrupts_defer(void) {
    static bool catching;
    deferring = true;
    if (!catching) {
        catching = true;
        catch_signal(SIGINT);
        catch_signal(SIGTERM);
        catch_signal(SIGHUP);
    }
}

void interrupts_allow(void) {
    deferring = false;
    if (pending) {
        end_by(pending);
    }
}
