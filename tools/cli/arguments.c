#include "cli/arguments.h"

#include "cli/commands.h"
#include "cli/help.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_WORD = 64
};

typedef struct parser {
    cli_context *cli;
    char **next;       /* Ends in NULL. */
    const char *group; /* A first word that needs a second. */
    bool options_ended;
} parser;

/* The edit distance, or SIZE_MAX if `typed` is too far from `known` to be a typo. */
static size_t typo_distance(const char *typed, const char *known) {
    size_t known_length = MIN(strlen(known), MAX_WORD);
    size_t row[MAX_WORD + 1];
    for (size_t j = 0; j <= MAX_WORD; j++) {
        row[j] = j;
    }
    for (size_t i = 0; typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= known_length; j++) {
            size_t replaced = diagonal + (typed[i] != known[j - 1]);
            size_t inserted_or_deleted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, inserted_or_deleted);
        }
    }
    size_t distance = row[known_length];
    return distance <= 2 && distance < known_length ? distance : SIZE_MAX;
}

/* "-" names standard input, and "-1" is a number. */
static bool looks_like_option(const char *word) {
    return word[0] == '-' && word[1] != '\0' && !isdigit((unsigned char)word[1]);
}

static void find_closest(const cli_option *options, const char *name, const cli_option **closest,
                         size_t *distance) {
    for (; options && options->name; options++) {
        size_t candidate = typo_distance(name, options->name);
        if (candidate < *distance) {
            *distance = candidate;
            *closest = options;
        }
    }
}

static const cli_option *find_option(cli_context *cli, const char *word) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    const char *wanted = strcmp(name, "-h") == 0 ? "--help" : name;
    const cli_option *closest = NULL;
    size_t distance = SIZE_MAX;
    find_closest(common_options, wanted, &closest, &distance);
    find_closest(cli->command ? cli->command->options : NULL, wanted, &closest, &distance);
    if (distance == 0) {
        return closest;
    }
    if (closest) {
        cli_fail(cli, CLI_USAGE, "unknown option '%s'; did you mean '%s'?", name, closest->name);
    } else {
        cli_fail(cli, CLI_USAGE,
                 "unknown option '%s'; see --help, or put '--' before an argument with a dash",
                 name);
    }
    return NULL;
}

static bool take_option(parser *self, const char *word) {
    cli_context *cli = self->cli;
    const cli_option *option = find_option(cli, word);
    if (!option) {
        return false;
    }
    const char *equals = strchr(word, '=');
    if (!option->value && equals) {
        return cli_fail(cli, CLI_USAGE, "%s takes no value", option->name);
    }
    if (option->value && !equals && !*self->next) {
        return cli_fail(cli, CLI_USAGE, "%s needs a value: %s", option->name, option->value);
    }
    if (option->value && !option->repeats && cli_has(cli, option->name)) {
        return cli_fail(cli, CLI_USAGE, "%s is given twice", option->name);
    }
    const char *value = !option->value ? "" : equals ? equals + 1 : *self->next++;
    cli->given[cli->given_count++] = (cli_given){option, value};
    return true;
}

/* A first word is compared with first words, and a second with whole names. */
static bool reject_command(parser *self, const char *typed) {
    char closest[64] = "";
    size_t least = SIZE_MAX;
    for (size_t i = 0; command_at(self->cli, i); i++) {
        const char *name = command_at(self->cli, i)->name;
        char known[sizeof closest];
        snprintf(known, sizeof known, "%.*s", (int)strcspn(name, self->group ? "" : " "), name);
        size_t distance = typo_distance(typed, known);
        if (distance < least) {
            least = distance;
            memcpy(closest, known, sizeof closest);
        }
    }
    return closest[0] ? cli_fail(self->cli, CLI_USAGE, "unknown command '%s'; did you mean '%s'?",
                                 typed, closest)
                      : cli_fail(self->cli, CLI_USAGE,
                                 "unknown command '%s'; 'caskit --help' lists them", typed);
}

static bool take_command_word(parser *self, const char *word) {
    char typed[64];
    snprintf(typed, sizeof typed, "%s%s%s", self->group ? self->group : "", self->group ? " " : "",
             word);
    for (size_t i = 0; command_at(self->cli, i); i++) {
        if (strcmp(command_at(self->cli, i)->name, typed) == 0) {
            self->cli->command = command_at(self->cli, i);
            return true;
        }
        if (!self->group && command_in_group(command_at(self->cli, i), word)) {
            self->group = word;
            return true;
        }
    }
    return reject_command(self, typed);
}

static bool take_word(parser *self) {
    cli_context *cli = self->cli;
    char *word = *self->next++;
    if (!self->options_ended && strcmp(word, "--") == 0) {
        self->options_ended = true;
        return true;
    }
    if (!self->options_ended && looks_like_option(word)) {
        return take_option(self, word);
    }
    if (!cli->command) {
        return strcmp(word, "help") == 0 ? take_option(self, "--help")
                                         : take_command_word(self, word);
    }
    cli->arguments[cli->argument_count++] = word;
    cli->arguments_before_dashes += !self->options_ended;
    return true;
}

static bool check_runnable(const parser *self) {
    cli_context *cli = self->cli;
    const cli_command *command = cli->command;
    if (cli_has(cli, "--version")) {
        printf("caskit %s\n", caskit_version());
    } else if (!command) {
        bool asked = cli_has(cli, "--help");
        show_overview(cli, asked ? stdout : stderr, self->group);
        cli_raise_exit(cli, asked ? CLI_DONE : CLI_USAGE);
    } else if (cli_has(cli, "--help")) {
        show_command_help(command);
    } else if (cli->argument_count < command->least_arguments ||
               cli->argument_count > command->most_arguments) {
        cli_fail(cli, CLI_USAGE, "too %s arguments; usage: caskit %s %s",
                 cli->argument_count < command->least_arguments ? "few" : "many", command->name,
                 command->arguments);
    } else {
        return true;
    }
    return false;
}

bool parse_arguments(cli_context *cli, int count, char **words) {
    cli->arguments = calloc((size_t)count + 1, sizeof *cli->arguments);
    cli->given = calloc((size_t)count + 1, sizeof *cli->given);
    if (!cli->arguments || !cli->given) {
        return cli_fail(cli, CLI_FAILED, "out of memory");
    }
    parser self = {.cli = cli, .next = words + (count > 0)};
    while (*self.next) {
        if (!take_word(&self)) {
            return false;
        }
    }
    return check_runnable(&self);
}
