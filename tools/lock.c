#include "commands.h"

const cli_command lock_commands[] = {{0}};
