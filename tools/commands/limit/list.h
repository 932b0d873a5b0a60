/* `limit list`. */
#ifndef TOOLS_LIMIT_LIST_H
#define TOOLS_LIMIT_LIST_H

#include "cli/cli.h"

extern const cli_option limit_list_options[];

void limit_list(cli_context *cli);

#endif
