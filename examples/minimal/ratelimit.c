#include <caskit/ratelimit.h>

#include <stdio.h>

int main(int argc, char **argv) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_ratelimit *api = NULL;
    caskit_ratelimit_policy *plan = NULL;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    const char *servers = argc > 1 ? argv[1] : NULL;

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
                 caskit_ratelimit_open(&api, client, "api", NULL, &error) ||
                 caskit_ratelimit_policy_parse(&plan, "burst=5/1s,minute=100/1m", &error) ||
                 caskit_ratelimit_hit(api, plan, CASKIT_STR("user42"), 1, &decision, &error);
    puts(failed ? error.message : decision.allowed ? "allowed" : "refused");

    caskit_ratelimit_policy_free(plan);
    caskit_ratelimit_close(api);
    caskit_client_free(client);
    return failed;
}
