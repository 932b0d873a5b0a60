/* Reads the command line. */
#ifndef TOOLS_ARGUMENTS_H
#define TOOLS_ARGUMENTS_H

#include "cli/cli.h"

/* Fills in the command, arguments and options. False if there is nothing to run, because of
 * wrong usage or because help was shown. */
bool parse_arguments(cli_context *cli, int count, char **words);

#endif
