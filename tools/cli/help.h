/* What --help prints. */
#ifndef TOOLS_HELP_H
#define TOOLS_HELP_H

#include "cli/cli.h"

#include <stdio.h>

/* Lists the commands of one group, or of all for NULL. */
void show_overview(const cli_context *cli, FILE *out, const char *group);
void show_command_help(const cli_command *command);

#endif
