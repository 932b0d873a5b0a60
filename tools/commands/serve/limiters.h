/* The service's limiter handles. They outlast reloads, since a handle remembers what it has
 * admitted while memcached was away. */
#ifndef TOOLS_SERVE_LIMITERS_H
#define TOOLS_SERVE_LIMITERS_H

#include "config.h"

typedef struct open_limiter open_limiter;

/* Gives each limit its handle, and adds those that are new to the list. False after a warning. */
bool limiters_lend(open_limiter **list, caskit_client *client, serve_config *config);
void limiters_close(open_limiter *list);

#endif
