#include "cli/commands.h"
#include "cli/output.h"

#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

static const cli_command *const tables[] = {
    cart_commands, limit_commands, bloom_commands,  counter_commands,
    lock_commands, id_commands,    doctor_commands, manual_commands,
};

const cli_command *command_at(size_t index) {
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++) {
        for (const cli_command *command = tables[i]; command->name; command++) {
            if (index-- == 0) {
                return command;
            }
        }
    }
    return NULL;
}

static bool open_client(cli_context *cli) {
    const char *servers = cli_value(cli, "--servers");
    const char *from_environment = getenv("CASKIT_SERVERS");
    if (!servers && from_environment && from_environment[0] != '\0') {
        servers = from_environment;
    }
    cli->client_options =
        CASKIT_CLIENT_OPTIONS(.servers = servers, .key_namespace = cli_value(cli, "--namespace"));
    return cli_option_duration(cli, "--timeout", false, &cli->client_options.timeout_ms) &&
           cli_ok(cli, caskit_client_new(&cli->client, &cli->client_options, &cli->error));
}

/* Or a socket would take a closed stream's place, and output would run as commands on the server.
 * Opened the wrong way round, it still fails when used. */
static void occupy_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) != fd) {
            exit(CLI_FAILED);
        }
    }
}

int main(int count, char **words) {
    occupy_closed_streams();
    /* JSON is UTF-8 whatever the user's locale is. */
    setlocale(LC_CTYPE, "C.UTF-8");
    cli_context cli = {0};
    if (parse_arguments(&cli, count, words) && open_client(&cli)) {
        cli.json = cli_has(&cli, "--json");
        cli.command->run(&cli);
    }
    output_flush(&cli);
    caskit_client_free(cli.client);
    free(cli.arguments);
    free(cli.given);
    return cli.exit_code;
}
