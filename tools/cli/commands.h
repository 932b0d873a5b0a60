/* The commands and options that the parser, --help and the manual page work from. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

#include "cli/cli.h"

extern const cli_option common_options[];

/* NULL past the last. */
const cli_command *command_at(const cli_context *cli, size_t index);

/* Whether the command's name is `group` and a second word. */
bool command_in_group(const cli_command *command, const char *group);

#endif
