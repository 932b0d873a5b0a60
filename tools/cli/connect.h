/* Makes the client from the common options and the environment. */
#ifndef TOOLS_CONNECT_H
#define TOOLS_CONNECT_H

#include "cli/cli.h"

/* Sets `cli->client`. False after reporting a failure. */
bool open_client(cli_context *cli);

#endif
