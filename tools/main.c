#include "cli/arguments.h"
#include "cli/connect.h"
#include "cli/output.h"
#include "cli/streams.h"
#include "commands/tables.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static const cli_command *const tables[] = {
    cart_commands,   limit_commands, bloom_commands,  counter_commands,
    lock_commands,   once_commands,  id_commands,     cluster_commands,
    doctor_commands, serve_commands, manual_commands, NULL,
};

int main(int count, char **words) {
    if (!streams_open()) {
        cli_warn("cannot set up the standard streams: %s", strerror(errno));
        return CLI_FAILED;
    }
    /* JSON is UTF-8 whatever the user's locale is. */
    setlocale(LC_CTYPE, "C.UTF-8");
    cli_context cli = {.tables = tables};
    bool answered = false;
    if (parse_arguments(&cli, count, words) && open_client(&cli)) {
        cli.json = cli_has(&cli, "--json");
        cli.command->run(&cli);
        answered = cli.exit_code <= CLI_NO;
    }
    if (!output_close(&cli) && answered) {
        cli_warn("'%s' ran to its end, and only its output is lost", cli.command->name);
    }
    caskit_client_free(cli.client);
    free(cli.arguments);
    free(cli.given);
    return cli.exit_code;
}
