#include "cli/output.h"
#include "commands/tables.h"
#include "decision.h"
#include "list.h"
#include "policy.h"
#include "replay.h"

#include <caskit/ratelimit_headers.h>

#include <string.h>

static bool read_failure_mode(cli_context *cli, uint64_t *mode) {
    const char *text = cli_value(cli, "--on-failure");
    if (text && strcmp(text, "allow") == 0) {
        *mode = CASKIT_RATELIMIT_ALLOW;
    } else if (text && strcmp(text, "refuse") == 0) {
        *mode = CASKIT_RATELIMIT_REFUSE;
    } else if (text) {
        return cli_fail(cli, CLI_USAGE, "--on-failure must be allow or refuse, not '%s'", text);
    }
    return true;
}

static caskit_ratelimit *open_limiter(cli_context *cli) {
    caskit_ratelimit_options options = CASKIT_RATELIMIT_OPTIONS();
    caskit_ratelimit *limiter = NULL;
    if (read_failure_mode(cli, &options.on_failure)) {
        cli_ok(cli, caskit_ratelimit_open(&limiter, cli->client, cli->arguments[0], &options,
                                          &cli->error));
    }
    return limiter;
}

typedef enum hit_kind {
    HIT,
    PEEK,
    CHARGE,
} hit_kind;

typedef struct hit_call {
    caskit_ratelimit *limiter;
    caskit_ratelimit_policy *policy;
    uint64_t cost;
    uint64_t wait_ms;
    bool wants_ticket;
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
    caskit_ratelimit_decision decision;
} hit_call;

static bool read_hit_options(cli_context *cli, hit_kind kind, hit_call *call) {
    call->wants_ticket =
        kind == HIT && (cli_has(cli, "--ticket") || limit_takes_slots(call->policy));
    if (cli_has(cli, "--id") && (call->wants_ticket || cli_has(cli, "--wait"))) {
        return cli_fail(cli, CLI_USAGE,
                        "--id does not go with --wait or a ticket; settle the ticket at 0 to give "
                        "the cost back");
    }
    if (call->wants_ticket && (cli_has(cli, "--headers") || cli_has(cli, "--x-headers"))) {
        return cli_fail(cli, CLI_USAGE, "header lines have no place for the hit's ticket");
    }
    return cli_option_uint(cli, "--cost", 1, UINT64_MAX, &call->cost) &&
           cli_option_duration(cli, "--wait", true, &call->wait_ms);
}

static caskit_status make_hit(cli_context *cli, hit_kind kind, hit_call *call) {
    caskit_bytes subject = CASKIT_STR(cli->arguments[1]);
    const char *admission = cli_value(cli, "--id");
    if (kind != HIT) {
        return (kind == PEEK ? caskit_ratelimit_peek : caskit_ratelimit_charge)(
            call->limiter, call->policy, subject, call->cost, &call->decision, &cli->error);
    }
    if (admission) {
        return caskit_ratelimit_hit_named(call->limiter, call->policy, subject, call->cost,
                                          CASKIT_STR(admission), &call->decision, &cli->error);
    }
    return caskit_ratelimit_wait(call->limiter, call->policy, subject, call->cost, call->wait_ms,
                                 call->wants_ticket ? call->ticket : NULL, &call->decision,
                                 &cli->error);
}

static void decide(cli_context *cli, hit_kind kind) {
    hit_call call = {
        .policy = limit_policy(cli), .cost = 1, .decision = CASKIT_RATELIMIT_DECISION()};
    call.limiter = call.policy ? open_limiter(cli) : NULL;
    if (call.limiter && read_hit_options(cli, kind, &call) &&
        cli_ok(cli, make_hit(cli, kind, &call))) {
        limit_report(cli, call.policy, &call.decision, call.ticket);
    }
    caskit_ratelimit_close(call.limiter);
    caskit_ratelimit_policy_free(call.policy);
}

static void hit(cli_context *cli) {
    decide(cli, HIT);
}

static void peek(cli_context *cli) {
    decide(cli, PEEK);
}

static void charge(cli_context *cli) {
    decide(cli, CHARGE);
}

static void settle(cli_context *cli) {
    caskit_ratelimit *limiter = open_limiter(cli);
    uint64_t cost = 0;
    if (limiter && cli_parse_uint(cli, "COST", cli->arguments[3], 0, UINT64_MAX, &cost)) {
        cli_ok(cli, caskit_ratelimit_settle(limiter, CASKIT_STR(cli->arguments[1]),
                                            cli->arguments[2], cost, &cli->error));
    }
    caskit_ratelimit_close(limiter);
}

static void change_slot(cli_context *cli, bool renews) {
    caskit_ratelimit *limiter = open_limiter(cli);
    if (limiter) {
        cli_ok(cli, (renews ? caskit_ratelimit_renew : caskit_ratelimit_release)(
                        limiter, CASKIT_STR(cli->arguments[1]), cli->arguments[2], &cli->error));
    }
    caskit_ratelimit_close(limiter);
}

static void release(cli_context *cli) {
    change_slot(cli, false);
}

static void renew(cli_context *cli) {
    change_slot(cli, true);
}

static void block(cli_context *cli) {
    caskit_ratelimit *limiter = open_limiter(cli);
    uint64_t duration_ms;
    if (limiter && cli_ok(cli, caskit_duration_parse(&duration_ms, CASKIT_STR(cli->arguments[2]),
                                                     &cli->error))) {
        cli_ok(cli, caskit_ratelimit_block(limiter, CASKIT_STR(cli->arguments[1]), duration_ms,
                                           &cli->error));
    }
    caskit_ratelimit_close(limiter);
}

static void refund(cli_context *cli) {
    caskit_ratelimit *limiter = open_limiter(cli);
    uint64_t refunded;
    if (limiter && cli_ok(cli, caskit_ratelimit_refund(limiter, CASKIT_STR(cli->arguments[1]),
                                                       CASKIT_STR(cli->arguments[2]), &refunded,
                                                       &cli->error))) {
        output_uint(cli, "refunded", refunded);
        output_end_record(cli);
        cli_raise_exit(cli, refunded > 0 ? CLI_DONE : CLI_NO);
    }
    caskit_ratelimit_close(limiter);
}

static void reset(cli_context *cli) {
    caskit_ratelimit *limiter = open_limiter(cli);
    uint32_t forgotten;
    if (limiter &&
        cli_ok(cli, caskit_ratelimit_forget(limiter, CASKIT_STR(cli->arguments[1]), &forgotten,
                                            &cli->error)) &&
        !forgotten) {
        cli_fail(cli, CLI_NO, "the limiter '%s' has no such subject: '%s'", cli->arguments[0],
                 cli->arguments[1]);
    }
    caskit_ratelimit_close(limiter);
}

static void print_subject(cli_context *cli) {
    char subject[CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE];
    caskit_bytes address = CASKIT_STR(cli->arguments[0]);
    if (cli_ok(cli, caskit_ratelimit_address_subject(subject, address, &cli->error))) {
        output_text(cli, "subject", subject);
        output_end_record(cli);
    }
}

#define RULE_OPTION                                                                                \
    {                                                                                              \
        "--rule", "RULE", "as in minute=100/1m, 50/calendar-day or '3 concurrent'; give up to 8",  \
            true                                                                                   \
    }
#define SHADOW_RULE_OPTION                                                                         \
    { "--shadow-rule", "RULE", "a rule that is judged and reported, but never refuses", true }
#define JOURNAL_OPTION                                                                             \
    { "--journal", NULL, "has no effect", false }

/* `peek` takes all but the first three. */
static const cli_option hit_options[] = {
    {"--id", "ID", "name this admission, so that it can be refunded", false},
    {"--ticket", NULL, "print a ticket too, to settle the cost or release the slot", false},
    {"--wait", "DURATION", "book a turn up to this far ahead, and sleep until then", false},
    RULE_OPTION,
    SHADOW_RULE_OPTION,
    {"--cost", "N", "how much the call counts for (default: 1)", false},
    {"--on-failure", "ANSWER", "allow or refuse: the answer when memcached fails", false},
    JOURNAL_OPTION,
    {"--losses", NULL, "add a field: whether the server may have lost hits that count", false},
    {"--headers", NULL, "print the RateLimit header lines instead", false},
    {"--x-headers", NULL, "print the X-RateLimit header lines instead", false},
    {0},
};

static const cli_option charge_options[] = {
    RULE_OPTION,
    {"--cost", "N", "how much the work counts for (default: 1)", false},
    {0},
};

static const cli_option journal_options[] = {JOURNAL_OPTION, {0}};

static const cli_option replay_options[] = {
    RULE_OPTION,
    SHADOW_RULE_OPTION,
    {"--by-network", NULL, "count each address under its subject, so an IPv6 /64 as one", false},
    {"--client-key", "PATH", "in a JSON log, the client's field, as in request.client_ip", false},
    {"--time-key", "PATH", "in a JSON log, the time's field: ISO 8601 or a number since 1970",
     false},
    JOURNAL_OPTION,
    {0},
};

const cli_command limit_commands[] = {
    {
        .name = "limit hit",
        .arguments = "NAME SUBJECT --rule RULE...",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = hit_options,
        .summary = "Spend from a subject's quota",
        .details =
            "Prints allowed or refused, the least that remains under any rule, and the wait "
            "in ms until this cost passes (never, for a cost above a limit). Exits 1 if "
            "refused. An admission with --ticket or under a concurrency rule has its ticket as a "
            "last field. With --on-failure, a failure gives a warning and that answer, with 0 "
            "for what remains (null in JSON); each run is a new process, so allow knows of no "
            "earlier hit. A shadow rule that would have refused is "
            "named on standard error, and in JSON under shadow_refusals.",
        .example = "caskit limit hit --rule burst=5/1s --rule 100/1m -- api \"$user\"",
        .run = hit,
    },
    {
        .name = "limit peek",
        .arguments = "NAME SUBJECT --rule RULE...",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = hit_options + 3,
        .summary = "Ask whether a hit would pass",
        .details = "Prints and exits as 'limit hit' does, and spends nothing.",
        .example = "caskit limit peek api user42 --rule 100/1m",
        .run = peek,
    },
    {
        .name = "limit settle",
        .arguments = "NAME SUBJECT TICKET COST",
        .least_arguments = 4,
        .most_arguments = 4,
        .summary = "Give a hit its true cost, and free its slot",
        .details = "Prints nothing. An increase is never refused. A repeat does nothing while the "
                   "ticket is among the subject's last 32.",
        .example = "caskit limit settle api user42 \"$ticket\" 350",
        .run = settle,
    },
    {
        .name = "limit release",
        .arguments = "NAME SUBJECT TICKET",
        .least_arguments = 3,
        .most_arguments = 3,
        .summary = "Free a hit's slot",
        .details = "Prints nothing, also if the slot is free already. The hit's cost stays.",
        .example = "caskit limit release api user42 \"$ticket\"",
        .run = release,
    },
    {
        .name = "limit renew",
        .arguments = "NAME SUBJECT TICKET",
        .least_arguments = 3,
        .most_arguments = 3,
        .summary = "Start the lease of a hit's slot again",
        .details = "Prints nothing. Exits 1 if the slot was released, has lapsed or was lost.",
        .example = "caskit limit renew api user42 \"$ticket\"",
        .run = renew,
    },
    {
        .name = "limit charge",
        .arguments = "NAME SUBJECT --rule RULE...",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = charge_options,
        .summary = "Record work that was done, also past the limit",
        .details = "Prints as 'limit hit' does, and is never refused. Later hits wait it off.",
        .example = "caskit limit charge api user42 --rule 1000/1h --cost 1500",
        .run = charge,
    },
    {
        .name = "limit block",
        .arguments = "NAME SUBJECT DURATION",
        .least_arguments = 3,
        .most_arguments = 3,
        .summary = "Refuse a subject's hits for a time",
        .details =
            "Prints nothing. It replaces any earlier block or ban, and 'limit reset' lifts it.",
        .example = "caskit limit block api user42 15m",
        .run = block,
    },
    {
        .name = "limit refund",
        .arguments = "NAME SUBJECT ID",
        .least_arguments = 3,
        .most_arguments = 3,
        .options = journal_options,
        .summary = "Give back a hit that was made with --id",
        .details = "Prints the cost given back. Prints 0 and exits 1 if the admission is unknown, "
                   "too old or refunded already. Exits 4 if it cannot tell, since a subject keeps "
                   "only its last 32 IDs.",
        .example = "caskit limit refund api user42 request-17",
        .run = refund,
    },
    {
        .name = "limit reset",
        .arguments = "NAME SUBJECT",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = journal_options,
        .summary = "Forget what a subject has spent, and lift its block",
        .details = "Prints nothing. Exits 1, and says so, if nothing counted against the subject.",
        .example = "caskit limit reset api user42",
        .run = reset,
    },
    {
        .name = "limit list",
        .arguments = "NAME",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = limit_list_options,
        .summary = "Show the heaviest subjects, or the refused ones",
        .details = "Prints each subject; what it has used of the fullest rule of its latest hit, "
                   "with that rule's limit and window in ms; allowed, refused or blocked; and the "
                   "wait in ms. A name is cut to 1,024 bytes. Each server lists all its keys for "
                   "this, and one that cannot is an error.",
        .example = "caskit limit list api --refused",
        .run = limit_list,
    },
    {
        .name = "limit subject",
        .arguments = "ADDRESS",
        .least_arguments = 1,
        .most_arguments = 1,
        .summary = "Print the subject for a client's IP address",
        .details = "For IPv6 it is the address's /64, as in the nginx module and the Python "
                   "middleware. It needs no server.",
        .example = "caskit limit subject 2001:db8::7",
        .run = print_subject,
    },
    {
        .name = "limit replay",
        .arguments = "--rule RULE... [FILE...]",
        .most_arguments = CLI_ANY,
        .options = replay_options,
        .summary = "Try rules on an access log",
        .details =
            "Reads the files, or standard input: Common or Combined Log Format (nginx, "
            "Apache, Traefik), the logs of HAProxy, AWS load balancers, IIS and CloudFront, "
            "or with the two keys JSON. Prints allowed or refused and the client for each "
            "request, judged in memory by the limiter's rules at the log's times, and ends with a "
            "summary on standard error, which also says what each shadow rule would have "
            "refused. Requests are judged in time order and printed in "
            "the order of the input; a pipe that is too far out of order gets a warning. "
            ""
            "Other lines are skipped and reported; if all are, it exits 2.",
        .example = "caskit limit replay --rule 10/10s access.log > /dev/null",
        .run = limit_replay,
    },
    {0},
};
