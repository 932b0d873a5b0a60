#include "commands.h"

const cli_command bloom_commands[] = {{0}};
