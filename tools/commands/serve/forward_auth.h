/* Answers a proxy that asks whether a request may pass. */
#ifndef TOOLS_SERVE_FORWARD_AUTH_H
#define TOOLS_SERVE_FORWARD_AUTH_H

#include "service.h"

/* `names` are those of one or more limits, with commas between. */
void forward_auth(service *owner, http_request *request, const char *names,
                  unsigned refusal_status);

#endif
