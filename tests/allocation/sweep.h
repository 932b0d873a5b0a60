/* Fails each allocation of our own code in turn. */
#ifndef TESTS_SWEEP_H
#define TESTS_SWEEP_H

#include <harness/harness.h>

/* Opens its handles, makes its calls with `&fixture.error`, closes the handles, and returns the
 * first failure. */
typedef caskit_status (*sweep_fn)(caskit_client *client);

/*
 * Runs `work` on empty servers and a new client with a test clock, once for each allocation that it
 * makes, with that one failing; and once more with all later ones failing too. Each run must end
 * with no leak, in success or in an error that names the lack of memory.
 *
 * `check`, which may be NULL, then gets the same client with memory to spare, and the status. It
 * asserts that what is stored fits that status.
 */
void sweep_allocations(sweep_fn work, void (*check)(caskit_client *client, caskit_status status));

#endif
