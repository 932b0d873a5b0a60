/* The table of each group of commands. */
#ifndef TOOLS_TABLES_H
#define TOOLS_TABLES_H

#include "cli/cli.h"

extern const cli_command bloom_commands[];
extern const cli_command cart_commands[];
extern const cli_command cluster_commands[];
extern const cli_command counter_commands[];
extern const cli_command doctor_commands[];
extern const cli_command id_commands[];
extern const cli_command limit_commands[];
extern const cli_command lock_commands[];
extern const cli_command manual_commands[];
extern const cli_command once_commands[];
extern const cli_command serve_commands[];

#endif
