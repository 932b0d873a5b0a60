#include "runtime/runtime.h"
#include "runtime/scheduler.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <sys/random.h>

/* One call of one of the program's hooks. */
typedef struct hook_call {
    const caskit_client_options *options;
    int64_t time_us;
    uint64_t bits;
} hook_call;

static void ask_wall(void *call) {
    hook_call *self = call;
    self->time_us = self->options->wall_clock_us(self->options->hook_context);
}

static void ask_monotonic(void *call) {
    hook_call *self = call;
    self->time_us = self->options->monotonic_clock_us(self->options->hook_context);
}

static void ask_sleep(void *call) {
    const hook_call *self = call;
    self->options->sleep_us(self->options->hook_context, self->time_us);
}

static void ask_random(void *call) {
    hook_call *self = call;
    self->bits = self->options->random(self->options->hook_context);
}

static hook_call call_hook(const caskit_client *client, void (*ask)(void *), int64_t time_us) {
    hook_call call = {.options = &runtime_of(client)->options, .time_us = time_us};
    caskit__call_back(ask, &call);
    return call;
}

/* Asks the kernel each time, so that no state is shared after fork. 0 on failure. */
static uint64_t system_random(void) {
    uint64_t bits;
    return getentropy(&bits, sizeof bits) == 0 ? bits : 0;
}

caskit_status caskit__random_check(const caskit_client *client, caskit_error *error) {
    return runtime_of(client)->options.random || system_random() != 0
               ? CASKIT_OK
               : CK_FAIL(error, CASKIT_IO_ERROR, "the system gives no random bytes");
}

int64_t caskit__wall_us(const caskit_client *client) {
    int64_t now_us = runtime_of(client)->options.wall_clock_us
                         ? call_hook(client, ask_wall, 0).time_us
                         : runtime_of(client)->system.ops->wall_us(runtime_of(client)->system.self);
    return CK_MAX(now_us, 0);
}

int64_t caskit__wall_ms(const caskit_client *client) {
    return caskit__wall_us(client) / 1000;
}

int64_t caskit__coarse_wall_us(const caskit_client *client) {
    bool is_real = !runtime_of(client)->options.wall_clock_us &&
                   runtime_of(client)->system.ops == &caskit__linux_ops;
    return is_real ? caskit__linux_coarse_wall_us() : caskit__wall_us(client);
}

int64_t caskit__monotonic_us(const caskit_client *client) {
    return runtime_of(client)->options.monotonic_clock_us
               ? call_hook(client, ask_monotonic, 0).time_us
               : client_now_us(client);
}

void caskit__sleep_us(const caskit_client *client, int64_t duration_us) {
    if (duration_us <= 0 || caskit__cancelled()) {
        return;
    }
    ck_task *task = caskit__task_current();
    if (runtime_of(client)->options.sleep_us) {
        call_hook(client, ask_sleep, duration_us);
    } else if (task) {
        caskit__task_wait(task, duration_us);
    } else {
        runtime_of(client)->system.ops->sleep_us(runtime_of(client)->system.self, duration_us);
    }
}

uint64_t caskit__random(const caskit_client *client) {
    uint64_t bits = runtime_of(client)->options.random ? call_hook(client, ask_random, 0).bits
                                                       : system_random();
    return bits ? bits : 1;
}

int64_t caskit__backoff_us(const caskit_client *client, uint64_t attempt, int64_t first_us,
                           int64_t most_us) {
    int64_t ceiling_us = first_us;
    for (; attempt > 0 && ceiling_us < most_us; attempt--) {
        ceiling_us *= 2;
    }
    return 1 + (int64_t)(caskit__random(client) % (uint64_t)CK_MIN(ceiling_us, most_us));
}
