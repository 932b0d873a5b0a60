#include "cli/commands.h"

#include <string.h>

const cli_option common_options[] = {
    {"--servers", "LIST",
     "host[:port], tls://host[:port] or socket paths, separated by commas "
     "(default: $CASKIT_SERVERS, or 127.0.0.1:11211)",
     false},
    {"--transport", "NAME", "pipelined (the default) or libmemcached", false},
    {"--cluster", NULL, "fail if the servers have no record of a cluster", false},
    {"--namespace", "NS", "share no state with other namespaces (default: $CASKIT_NAMESPACE)",
     false},
    {"--timeout", "DURATION", "the deadline of each step (default: 1s)", false},
    {"--json", NULL, "print a JSON object a line", false},
    {"--help", NULL, "show help and an example", false},
    {"--version", NULL, "show the version", false},
    {0},
};

const cli_command *command_at(const cli_context *cli, size_t index) {
    for (const cli_command *const *table = cli->tables; *table; table++) {
        for (const cli_command *command = *table; command->name; command++) {
            if (index-- == 0) {
                return command;
            }
        }
    }
    return NULL;
}

bool command_in_group(const cli_command *command, const char *group) {
    size_t length = strlen(group);
    return strncmp(command->name, group, length) == 0 && command->name[length] == ' ';
}
