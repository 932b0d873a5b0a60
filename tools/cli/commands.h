/* Every command, and the parsing and help that work from their tables. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

#include "cli/cli.h"

#include <stdio.h>

extern const cli_command bloom_commands[];
extern const cli_command cart_commands[];
extern const cli_command cluster_commands[];
extern const cli_command counter_commands[];
extern const cli_command doctor_commands[];
extern const cli_command id_commands[];
extern const cli_command limit_commands[];
extern const cli_command lock_commands[];
extern const cli_command manual_commands[];

extern const cli_option common_options[];

/* NULL past the last. */
const cli_command *command_at(size_t index);

/* Whether the command's name is `group` and a second word. */
bool command_in_group(const cli_command *command, const char *group);

/* Fills in the command, arguments and options. False if there is nothing to run, because of
 * wrong usage or because it has shown help. */
bool parse_arguments(cli_context *cli, int count, char **words);

bool open_client(cli_context *cli);

/* Lists the commands of one group, or of all for NULL. */
void show_overview(FILE *out, const char *group);
void show_command_help(const cli_command *command);

/* The edit distance, or SIZE_MAX if `typed` is too far from `known` to be a slip. */
size_t slip_distance(const char *typed, const char *known);

#endif
