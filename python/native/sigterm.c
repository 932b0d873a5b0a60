/*
 * A last job between SIGTERM and the end of the process. A handler in Python would not do: only the
 * main thread can set one, and it runs only when that thread next executes Python code.
 */
#include "native.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
    LONGEST_DELAY_S = 5
};

static sem_t received;
static pid_t waiting_process;

static void on_sigterm(int number) {
    int saved_errno = errno;
    /* A forked child inherits the handler, but not the thread that waits. */
    if (getpid() == waiting_process) {
        sem_post(&received);
    } else {
        (void)raise(number);
    }
    errno = saved_errno;
}

PyObject *defer_sigterm(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    struct sigaction action;
    sigaction(SIGTERM, NULL, &action);
    if (action.sa_handler != SIG_DFL && action.sa_handler != on_sigterm) {
        Py_RETURN_FALSE;
    }
    sem_init(&received, 0, 0);
    waiting_process = getpid();
    action =
        (struct sigaction){.sa_handler = on_sigterm, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    return PyBool_FromLong(sigaction(SIGTERM, &action, NULL) == 0);
}

/* The job may hang, or never get the GIL, so a timer repeats the signal in any case. */
static void repeat_sigterm_later(void) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTERM};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = LONGEST_DELAY_S}, NULL);
    }
}

PyObject *await_sigterm(PyObject *module, PyObject *job) {
    (void)module;
    PyThreadState *thread = PyEval_SaveThread();
    while (sem_wait(&received) != 0) {
    }
    repeat_sigterm_later();
    PyEval_RestoreThread(thread);
    PyObject *answer = PyObject_CallNoArgs(job);
    kill(getpid(), SIGTERM);
    return answer;
}
