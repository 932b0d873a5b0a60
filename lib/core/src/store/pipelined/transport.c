/* The settings of the pipelined transport. Its connections are in connection.c. */
#include "store/pipelined/transport.h"

#include "store/endpoints.h"

#include <caskit-private/checks.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_LOGIN_SIZE = 1024
};

static caskit_status keep_login(ck_buffer *login, const char *user, const char *password,
                                caskit_error *error) {
    if (!user && !password) {
        return CASKIT_OK;
    }
    if (!user || !password || !user[0] || !password[0]) {
        return CK_INVALID(error, "authentication needs both a user and a password");
    }
    /* memcached splits the two at a space, and its file of passwords at line ends. */
    if (strpbrk(user, " \r\n") || strpbrk(password, " \r\n")) {
        return CK_INVALID(error, "authentication: the user or the password has a space or a line "
                                 "end in it, which memcached's login cannot take");
    }
    size_t size = strlen(user) + 1 + strlen(password);
    if (size > MAX_LOGIN_SIZE) {
        return CK_INVALID(error, "authentication: the user and the password are over %d bytes",
                          MAX_LOGIN_SIZE);
    }
    char *room = (char *)caskit__buffer_extend(login, size + 1);
    if (!room) {
        return CK_NO_MEMORY(error);
    }
    snprintf(room, login->size--, "%s %s", user, password);
    return CASKIT_OK;
}

caskit_status caskit__pipelined_new(ck_pipelined **pipelined, bool uses_tls,
                                    const ck_system *system, const caskit_client_options *options,
                                    caskit_error *error) {
    ck_pipelined *self = *pipelined = calloc(1, sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    self->system = system;
    CK_TRY(keep_login(&self->login, options->user, options->password, error));
    return uses_tls ? caskit__tls_context_new(&self->tls, options, error) : CASKIT_OK;
}

void caskit__pipelined_free(ck_pipelined *pipelined) {
    if (pipelined) {
        caskit__tls_context_free(pipelined->tls);
        caskit__buffer_free(&pipelined->login);
        free(pipelined);
    }
}

bool caskit__pipelined_resolve(const ck_address *address, ck_endpoints *endpoints,
                               ck_fault *fault) {
    return caskit__endpoints_find(endpoints, address, true, fault);
}
