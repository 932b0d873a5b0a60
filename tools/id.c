#include "commands.h"

const cli_command id_commands[] = {{0}};
