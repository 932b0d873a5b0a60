#include "commands.h"

const cli_command counter_commands[] = {{0}};
