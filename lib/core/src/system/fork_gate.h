/*
 * Makes `fork` wait while any thread is inside a library that has locks of its own. A child would
 * inherit those locks as they were held, and wait for them for ever. Entries must not nest.
 */
#ifndef CASKIT_FORK_GATE_H
#define CASKIT_FORK_GATE_H

void caskit__fork_gate_enter(void);
void caskit__fork_gate_leave(void);

#endif
