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

static sem_t started, received;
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

/* The job may hang, or never get the GIL, so a timer repeats the signal in any case. */
static void repeat_sigterm_later(void) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTERM};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = LONGEST_DELAY_S}, NULL);
    }
}

static void wait_without_gil(sem_t *semaphore, void (*then)(void)) {
    PyThreadState *thread = PyEval_SaveThread();
    while (sem_wait(semaphore) != 0) {
    }
    if (then) {
        then();
    }
    PyEval_RestoreThread(thread);
}

static void await_sigterm(void *job) {
    PyGILState_STATE state = PyGILState_Ensure();
    sem_post(&started);
    wait_without_gil(&received, repeat_sigterm_later);
    Py_XDECREF(PyObject_CallNoArgs(job));
    kill(getpid(), SIGTERM);
    PyGILState_Release(state);
}

PyObject *before_sigterm(PyObject *module, PyObject *job) {
    (void)module;
    struct sigaction action;
    sigaction(SIGTERM, NULL, &action);
    if (action.sa_handler != SIG_DFL && action.sa_handler != on_sigterm) {
        Py_RETURN_NONE;
    }
    sem_init(&started, 0, 0);
    sem_init(&received, 0, 0);
    /* The thread starts here, since gevent turns those of Python into greenlets. */
    if (PyThread_start_new_thread(await_sigterm, Py_NewRef(job)) == ULONG_MAX) {
        return PyErr_Format(PyExc_RuntimeError, "cannot start a thread");
    }
    /* A thread that first enters the interpreter after its end would crash. */
    wait_without_gil(&started, NULL);
    waiting_process = getpid();
    action =
        (struct sigaction){.sa_handler = on_sigterm, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGTERM, &action, NULL);
    Py_RETURN_NONE;
}
