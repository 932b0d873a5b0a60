/* One call of the limiter for one request: it is described, runs on the loop, and is answered. */
#ifndef TOOLS_SERVE_LIMIT_CALL_H
#define TOOLS_SERVE_LIMIT_CALL_H

#include "call_order.h"

/* All that return NULL or false have answered the request. Each copies the texts that it is
 * given. */
limit_call *limit_call_new(service *owner, http_request *request, const call_order *order,
                           size_t subject_count);
bool limit_call_add(limit_call *self, const call_subject *subject);
void limit_call_start(limit_call *self);
/* For a call that will not be started. */
void limit_call_free(limit_call *self);

/* These answer the calls that are done, and all the others. */
void limit_calls_finish(service *owner);
void limit_calls_cancel(service *owner);

/* NULL after answering 404. */
const serve_limit *find_limit(const service *owner, http_request *request, caskit_bytes name);

#endif
