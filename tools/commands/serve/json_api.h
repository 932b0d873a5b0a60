/* The limiter's calls, as JSON objects that are posted to /v1/VERB. */
#ifndef TOOLS_SERVE_JSON_API_H
#define TOOLS_SERVE_JSON_API_H

#include "service.h"

void json_api(service *owner, http_request *request, const char *verb);

#endif
