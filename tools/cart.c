#include "commands.h"

const cli_command cart_commands[] = {{0}};
