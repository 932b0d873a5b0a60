#include "race.h"

#include "process.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

size_t race_processes(size_t count, racer_fn racer, void *context) {
    pid_t *pids = calloc(count, sizeof *pids);
    int gate[2];
    if (!pids || pipe(gate) != 0) {
        die("starting a race");
    }
    for (size_t i = 0; i < count; i++) {
        pids[i] = process_fork();
        if (pids[i] == 0) {
            char nothing;
            close(gate[1]);
            bool went_well = read(gate[0], &nothing, 1) == 0 && racer(context, i);
            fflush(NULL);
            _exit(went_well ? 0 : 1);
        }
    }
    close(gate[0]);
    close(gate[1]);
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        failures += process_wait(pids[i]) != 0;
    }
    free(pids);
    return failures;
}

typedef struct lane {
    pthread_t thread;
    pthread_barrier_t *gate;
    racer_fn racer;
    void *context;
    size_t index;
    bool went_well;
} lane;

static void *run_lane(void *argument) {
    lane *self = argument;
    pthread_barrier_wait(self->gate);
    self->went_well = self->racer(self->context, self->index);
    return NULL;
}

size_t race_threads(size_t count, racer_fn racer, void *context) {
    lane *lanes = calloc(count, sizeof *lanes);
    pthread_barrier_t gate;
    if (!lanes || pthread_barrier_init(&gate, NULL, (unsigned)count) != 0) {
        die("starting a race");
    }
    for (size_t i = 0; i < count; i++) {
        lanes[i] = (lane){.gate = &gate, .racer = racer, .context = context, .index = i};
        if (pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) != 0) {
            die("pthread_create");
        }
    }
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(lanes[i].thread, NULL);
        failures += !lanes[i].went_well;
    }
    pthread_barrier_destroy(&gate);
    free(lanes);
    return failures;
}

void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        die("mmap");
    }
    return memory;
}
