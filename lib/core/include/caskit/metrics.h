/*
 * The metrics of a client and of all limiters on it, in Prometheus text format.
 *
 * Promises. No subject becomes a label. A client tells apart 100 limiter names, and 64 rule labels
 * for each; later ones are counted together as "(other)". Counts never go down, also not when a
 * limiter is closed.
 *
 * Eviction and restart. The counts are in the process, so neither affects them.
 *
 * Threads and fork. Counting and reading take no lock, and any thread may do either. A forked
 * child goes on from a copy of the counts.
 *
 * Round trips. None.
 */
#ifndef CASKIT_METRICS_H
#define CASKIT_METRICS_H

#include <caskit/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives the whole exposition as a string. Free it with caskit_metrics_free. */
CASKIT_API caskit_status caskit_metrics_text(char **text, const caskit_client *client,
                                             caskit_error *error);
CASKIT_API void caskit_metrics_free(char *text);

/* The HTTP Content-Type to serve the text with. */
CASKIT_API const char *caskit_metrics_content_type(void);

#ifdef __cplusplus
}
#endif

#endif
