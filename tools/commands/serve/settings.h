/* Gathers the service's settings from the options, the environment and the file. */
#ifndef TOOLS_SERVE_SETTINGS_H
#define TOOLS_SERVE_SETTINGS_H

#include "cli/cli.h"
#include "config.h"
#include "listener.h"

/* NULL after a warning. */
serve_config *settings_read(const cli_context *cli, socket_address *address);

/* Whether the token, or its lack, is safe on that address. It warns if not. */
bool settings_check_token(const serve_config *config, const socket_address *address);

#endif
