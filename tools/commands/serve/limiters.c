#include "limiters.h"

#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

struct open_limiter {
    open_limiter *next;
    caskit_ratelimit *handle;
    uint64_t on_failure;
    char name[];
};

static caskit_ratelimit *find_or_open(open_limiter **list, caskit_client *client, const char *name,
                                      uint64_t on_failure) {
    for (const open_limiter *each = *list; each; each = each->next) {
        if (each->on_failure == on_failure && strcmp(each->name, name) == 0) {
            return each->handle;
        }
    }
    open_limiter *added = malloc(sizeof *added + strlen(name) + 1);
    caskit_error error = {.message = "out of memory"};
    if (!added || caskit_ratelimit_open(&added->handle, client, name,
                                        &CASKIT_RATELIMIT_OPTIONS(.on_failure = on_failure),
                                        &error) != CASKIT_OK) {
        cli_warn("%s", error.message);
        free(added);
        return NULL;
    }
    added->next = *list;
    added->on_failure = on_failure;
    memcpy(added->name, name, strlen(name) + 1);
    *list = added;
    return added->handle;
}

bool limiters_lend(open_limiter **list, caskit_client *client, serve_config *config) {
    for (size_t i = 0; i < config->limits.count; i++) {
        serve_limit *limit = config->limits.at[i].value;
        limit->limiter = find_or_open(list, client, config->limits.at[i].name, limit->on_failure);
        if (!limit->limiter) {
            return false;
        }
    }
    return true;
}

void limiters_close(open_limiter *list) {
    for (open_limiter *next; list; list = next) {
        next = list->next;
        caskit_ratelimit_close(list->handle);
        free(list);
    }
}
