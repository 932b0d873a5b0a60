#include "system/fork_gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned threads_inside;

static void close_gate(void) {
    pthread_mutex_lock(&gate);
    while (threads_inside > 0) {
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
}

static void open_gate(void) {
    pthread_mutex_unlock(&gate);
}

static void install_handlers(void) {
    pthread_atfork(close_gate, open_gate, open_gate);
}

void caskit__fork_gate_enter(void) {
    pthread_once(&handlers_once, install_handlers);
    pthread_mutex_lock(&gate);
    threads_inside++;
    pthread_mutex_unlock(&gate);
}

void caskit__fork_gate_leave(void) {
    threads_inside--;
}
