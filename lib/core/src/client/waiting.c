/* Every wait for a server ends up here. */
#include "client/link_set.h"
#include "client/sleeper.h"

#include <caskit-private/checks.h>

/* A call that sleeps while another polls. It leaves the list when it is woken. */
typedef struct ck_waiter {
    struct ck_waiter *next;
    struct ck_waiter **pointer; /* What points to it; NULL while it is not listed. */
    const ck_delivery *deliveries;
    ck_sleeper sleeper;
} ck_waiter;

static const ck_transport_ops *ops_of(const ck_link_set *set) {
    return set->scope->transport.ops;
}

static bool are_complete(const ck_delivery *deliveries) {
    while (deliveries && deliveries->shipment.pending == 0) {
        deliveries = deliveries->next;
    }
    return !deliveries;
}

static int64_t left_us(const ck_link_set *set, int64_t until_us) {
    int64_t now_us = system_now_us(set->system);
    return CK_MAX(until_us - now_us, 0);
}

static void enlist(ck_link_set *set, ck_waiter *waiter) {
    waiter->next = set->waiters;
    waiter->pointer = &set->waiters;
    if (waiter->next) {
        waiter->next->pointer = &waiter->next;
    }
    set->waiters = waiter;
}

static void unlist(ck_waiter *waiter) {
    if (waiter->pointer) {
        *waiter->pointer = waiter->next;
        if (waiter->next) {
            waiter->next->pointer = waiter->pointer;
        }
        waiter->pointer = NULL;
    }
}

static void wake(ck_waiter *waiter) {
    unlist(waiter);
    caskit__sleeper_wake(&waiter->sleeper);
}

static void wake_the_complete(ck_link_set *set) {
    for (ck_waiter *waiter = set->waiters, *next; waiter; waiter = next) {
        next = waiter->next;
        if (are_complete(waiter->deliveries)) {
            wake(waiter);
        }
    }
}

/* Links past the limit are old ones that have already timed out once. A task loop also watches idle
 * links, which may have requests to write that nobody waits for. */
static size_t list_watched(ck_link_set *set, struct pollfd watched[CK_MAX_WATCHED]) {
    size_t count = 0;
    for (ck_link *link = set->links; link; link = link->next) {
        bool counts = (link->users > 0 || set->scope->addresses) && count < (size_t)CK_MAX_WATCHED;
        link->watched = counts ? ops_of(set)->watch(link->handle) : (struct pollfd){.fd = -1};
        if (link->watched.fd >= 0) {
            watched[count++] = link->watched;
        }
    }
    return count;
}

void caskit__link_set_serve(ck_link_set *set, const struct pollfd *ready, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ck_link *link = ready[i].revents ? set->links : NULL;
        while (link && link->watched.fd != ready[i].fd) {
            link = link->next;
        }
        if (link) {
            ops_of(set)->progress(link->handle, ready[i].revents, 0);
        }
    }
    wake_the_complete(set);
}

void caskit__link_set_poll(ck_link_set *set, int64_t timeout_us) {
    struct pollfd watched[CK_MAX_WATCHED];
    size_t count = list_watched(set, watched);
    set->system->ops->poll(set->system->self, watched, count, timeout_us);
    caskit__link_set_serve(set, watched, count);
}

void caskit__link_set_flush(ck_link_set *set) {
    bool any_broke = false;
    for (ck_link *link = set->links; link; link = link->next) {
        ops_of(set)->progress(link->handle, 0, 0);
        link->watched = ops_of(set)->watch(link->handle);
        caskit__link_tell(link, link->watched);
        any_broke |= link->watched.fd < 0;
    }
    if (any_broke) {
        wake_the_complete(set);
    }
}

static void poll_for_all(ck_link_set *set, int64_t timeout_us) {
    const ck_system *system = set->system;
    struct pollfd watched[CK_MAX_WATCHED + 1];
    size_t count = list_watched(set, watched);
    watched[count] = (struct pollfd){.fd = set->bell, .events = POLLIN};
    set->polling = true;
    pthread_mutex_unlock(&set->mutex);
    system->ops->poll(system->self, watched, count + 1, timeout_us);
    pthread_mutex_lock(&set->mutex);
    set->polling = false;
    if (watched[count].revents) {
        system->ops->bell_clear(system->self, set->bell);
    }
    caskit__link_set_serve(set, watched, count);
}

static void sleep_while_another_polls(ck_link_set *set, const ck_delivery *deliveries,
                                      int64_t timeout_us) {
    ck_waiter self = {.deliveries = deliveries};
    caskit__sleeper_begin(&self.sleeper);
    enlist(set, &self);
    pthread_mutex_unlock(&set->mutex);
    caskit__sleeper_wait(&self.sleeper, set->system, timeout_us);
    pthread_mutex_lock(&set->mutex);
    unlist(&self);
    caskit__sleeper_end(&self.sleeper);
}

/* Writes at once, and tells the thread that polls if it now has more to look at. */
static void write_requests(ck_link_set *set, const ck_delivery *deliveries) {
    bool changed = false;
    for (; deliveries; deliveries = deliveries->next) {
        const ck_link *link = deliveries->link;
        if (link) {
            ops_of(set)->progress(link->handle, 0, 0);
            struct pollfd wanted = ops_of(set)->watch(link->handle);
            changed |= wanted.fd != link->watched.fd || (wanted.events & ~link->watched.events);
        }
    }
    if (changed && set->polling) {
        set->system->ops->bell_ring(set->system->self, set->bell);
    } else if (changed) {
        wake_the_complete(set);
    }
}

/* Each turn gives every link one step, so that the servers work side by side. */
static void take_turns(const ck_link_set *set, const ck_delivery *deliveries, int64_t until_us) {
    while (!are_complete(deliveries)) {
        for (const ck_delivery *each = deliveries; each; each = each->next) {
            if (each->shipment.pending > 0) {
                ops_of(set)->progress(each->link->handle, 0, left_us(set, until_us));
            }
        }
    }
}

void caskit__link_set_send(ck_link_set *set, ck_delivery *deliveries, int64_t until_us) {
    if (!ops_of(set)->watch) {
        take_turns(set, deliveries, until_us);
        return;
    }
    if (!set->scope->addresses) {
        write_requests(set, deliveries);
    }
    for (ck_delivery *each = deliveries; each; each = each->next) {
        if (each->shipment.pending > 0) {
            ops_of(set)->abandon(each->link->handle, &each->shipment);
        }
    }
}

void caskit__link_set_await(ck_link_set *set, const ck_delivery *deliveries, int64_t until_us) {
    bool has_loop = set->scope->addresses != NULL;
    if (!ops_of(set)->watch) {
        take_turns(set, deliveries, until_us);
        return;
    }
    if (!has_loop) {
        write_requests(set, deliveries);
    }
    /* A caller that was held up past its time still looks once, since its replies may be there. */
    for (int64_t timeout_us = 1; timeout_us > 0 && !are_complete(deliveries);) {
        timeout_us = caskit__cancelled() ? 0 : left_us(set, until_us);
        if (has_loop && timeout_us == 0) {
            break;
        }
        if (set->polling || has_loop) {
            sleep_while_another_polls(set, deliveries, timeout_us);
        } else {
            poll_for_all(set, timeout_us);
        }
    }
    if (!has_loop && !set->polling && set->waiters) {
        wake(set->waiters);
    }
}
