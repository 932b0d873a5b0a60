/* A lease that renews itself: when a renewal is due, and the loop that a thread or a task runs. */
#include "auto_renew.h"

#include "handle.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <signal.h>
#include <time.h>

enum {
    RENEWALS_IN_A_LEASE = 4,
    /* A long lease is renewed this often all the same, so that its loss is noticed. */
    LONGEST_GAP_US = 10000000,
    RETRIES_IN_A_GAP = 5,
    LEAST_PATIENCE_US = 1000000,
    /* A sleep does not count the time for which the host is suspended, but a lease does. */
    LONGEST_SLEEP_MS = 200,
};

static int64_t lease_us(const caskit_lock_lease *lease) {
    return (int64_t)lease->lease_ms * 1000;
}

/* A renewal is due when the lease runs out at the latest, since that must be reported. */
static int64_t due_at_us(const caskit_lock_lease *lease, const lease_ownership *ownership) {
    int64_t gap_us = CK_MIN(lease_us(lease) / RENEWALS_IN_A_LEASE, LONGEST_GAP_US);
    int64_t until_us = ownership->valid_until_us;
    int64_t due_us =
        ownership->tried_at_us + (ownership->in_doubt ? gap_us / RETRIES_IN_A_GAP : gap_us);
    return CK_MIN(due_us, until_us);
}

/* Whatever the client's time-out, a renewal that hangs must leave time for another on a new
 * connection, and for the holder to stop its work. */
static int64_t patience_us(const caskit_lock_lease *lease, const lease_ownership *ownership,
                           int64_t left_us) {
    int64_t most_us = CK_MAX(lease_us(lease) / RENEWALS_IN_A_LEASE, LEAST_PATIENCE_US);
    /* After a slow renewal less is left, and the warning is still due at the last quarter. */
    int64_t to_warning_us = left_us - lease_us(lease) / 4;
    if (!ownership->in_doubt && to_warning_us >= lease_us(lease) / 8) {
        most_us = CK_MIN(most_us, to_warning_us);
    }
    return CK_MIN(most_us, left_us * 2 / 3);
}

static caskit_status renew_now(caskit_lock_lease *lease, lease_ownership *ownership,
                               caskit_error *error) {
    int64_t left_us = (int64_t)caskit_lock_lease_remaining_ms(lease) * 1000;
    if (left_us == 0) {
        return CK_FAIL(error, CASKIT_STATE_LOST, "the lease %s",
                       lease->given_up ? "was released" : "was not renewed in time");
    }
    return caskit__lease_renew(lease, ownership, patience_us(lease, ownership, left_us), error);
}

/* 0 if a renewal is due. It is rounded up, so that a sleep does not end just before that. */
static uint64_t sleep_before_renewal_ms(const caskit_lock_lease *lease,
                                        const lease_ownership *ownership) {
    int64_t due_us = due_at_us(lease, ownership);
    int64_t now_us = caskit__monotonic_us(lease->locks->client);
    return due_us > now_us ? (uint64_t)CK_MIN((due_us - now_us + 999) / 1000, LONGEST_SLEEP_MS) : 0;
}

caskit_status caskit_lock_renew_if_due(caskit_lock_lease *lease, uint64_t *next_in_ms,
                                       caskit_error *error) {
    CK_TRY(ck_check_given(next_in_ms, "place for the time", error));
    *next_in_ms = 0;
    lease_ownership *ownership;
    CK_TRY(caskit__lease_find_for_renewal(&ownership, lease, error));
    caskit_status status = sleep_before_renewal_ms(lease, ownership) == 0
                               ? renew_now(lease, ownership, error)
                               : CASKIT_OK;
    *next_in_ms = sleep_before_renewal_ms(lease, ownership);
    return status;
}

typedef struct renewal_report {
    const lock_renewer *renewer;
    caskit_lock_lease_state state;
    caskit_error cause;
} renewal_report;

static void tell_holder(void *argument) {
    const renewal_report *report = argument;
    const lock_renewer *renewer = report->renewer;
    renewer->on_renewal(renewer->context, report->state,
                        report->state == CASKIT_LOCK_LEASE_VALID ? NULL : &report->cause);
}

static bool must_stop(const caskit_lock_lease *lease, const lock_renewer *renewer) {
    return lease->given_up || renewer->stopping || caskit__cancelled();
}

static void sleep_until_stopped(const caskit_lock_lease *lease, lock_renewer *renewer,
                                uint64_t duration_ms) {
    if (!renewer->has_thread) {
        caskit__sleep_us(lease->locks->client, (int64_t)duration_ms * 1000);
        return;
    }
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + (int64_t)duration_ms * 1000000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    sem_clockwait(&renewer->stop, CLOCK_MONOTONIC, &until);
}

/* Returns CASKIT_STATE_LOST if the lease was lost, and CASKIT_OK if it was told to stop. */
static caskit_status keep_renewing(caskit_lock_lease *lease, lease_ownership *ownership,
                                   caskit_error *error) {
    lock_renewer *renewer = &ownership->renewer;
    while (!must_stop(lease, renewer)) {
        uint64_t pause_ms = sleep_before_renewal_ms(lease, ownership);
        if (pause_ms > 0) {
            sleep_until_stopped(lease, renewer, pause_ms);
            continue;
        }
        renewal_report report = {.renewer = renewer};
        caskit_status status = renew_now(lease, ownership, &report.cause);
        if (lease->given_up || caskit__cancelled()) {
            break;
        }
        report.state = status == CASKIT_OK           ? CASKIT_LOCK_LEASE_VALID
                       : status == CASKIT_STATE_LOST ? CASKIT_LOCK_LEASE_LOST
                                                     : CASKIT_LOCK_LEASE_IN_DOUBT;
        if (renewer->on_renewal) {
            caskit__call_back(tell_holder, &report);
        }
        if (status == CASKIT_STATE_LOST) {
            return CK_FAIL(error, status, "%s", report.cause.message);
        }
    }
    return CASKIT_OK;
}

static caskit_status claim(lease_ownership **ownership, caskit_lock_lease *lease,
                           caskit_lock_renewal_fn on_renewal, void *context, caskit_error *error) {
    CK_TRY(caskit__lease_find_for_renewal(ownership, lease, error));
    (*ownership)->renewer =
        (lock_renewer){.is_running = true, .on_renewal = on_renewal, .context = context};
    return CASKIT_OK;
}

caskit_status caskit__lease_auto_renew_here(caskit_lock_lease *lease,
                                            caskit_lock_renewal_fn on_renewal, void *context,
                                            caskit_error *error) {
    lease_ownership *ownership;
    CK_TRY(claim(&ownership, lease, on_renewal, context, error));
    caskit_status status = keep_renewing(lease, ownership, error);
    ownership->renewer.is_running = false;
    if (status == CASKIT_OK && !lease->given_up && caskit__cancelled()) {
        return CK_FAIL(error, CASKIT_CANCELLED, "the renewals were cancelled");
    }
    return status;
}

static void *run_thread(void *lease) {
    keep_renewing(lease, caskit__lease_ownership(lease), NULL);
    return NULL;
}

/* The thread blocks all signals, so that the program's handlers run on the program's threads. */
static bool start_thread(pthread_t *thread, caskit_lock_lease *lease) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run_thread, lease) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

caskit_status caskit_lock_auto_renew(caskit_lock_lease *lease, caskit_lock_renewal_fn on_renewal,
                                     void *context, caskit_error *error) {
    lease_ownership *ownership;
    CK_TRY(claim(&ownership, lease, on_renewal, context, error));
    lock_renewer *renewer = &ownership->renewer;
    sem_init(&renewer->stop, 0, 0);
    renewer->has_thread = true;
    if (!start_thread(&renewer->thread, lease)) {
        sem_destroy(&renewer->stop);
        *renewer = (lock_renewer){0};
        return CK_FAIL(error, CASKIT_NO_MEMORY, "cannot start a thread to renew the lease");
    }
    return CASKIT_OK;
}

void caskit_lock_auto_renew_stop(caskit_lock_lease *lease) {
    lease_ownership *ownership = lease ? caskit__lease_ownership(lease) : NULL;
    if (ownership && ownership->renewer.has_thread) {
        lock_renewer *renewer = &ownership->renewer;
        renewer->stopping = true;
        sem_post(&renewer->stop);
        pthread_join(renewer->thread, NULL);
        sem_destroy(&renewer->stop);
        *renewer = (lock_renewer){0};
    }
}
