/* Coroutines that the sanitizers can follow. */
#ifndef TESTS_FIBER_H
#define TESTS_FIBER_H

#include <stddef.h>

/* Fiber 0 is the thread's own stack. */
enum {
    FIBER_COUNT = 65
};

/* Makes the fiber begin at `entry`, which never returns, and drops what it was doing. */
void fiber_reset(size_t index, void (*entry)(void));
void fiber_switch(size_t index);
size_t fiber_current(void);

#endif
