#include "settings.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>

const char settings_usage[] =
    "Usage: ./run bench [OPTIONS]\n"
    "  --redis PATH       the Redis server to compare with (default: redis-server on PATH)\n"
    "  --redisbloom PATH  the RedisBloom module; without it the Bloom rows have no peer\n"
    "  --only TEXT        the rows whose names hold TEXT, such as Bloom, dedup or nginx; may be\n"
    "                     repeated. The rows of nginx and Python need their first word\n"
    "  --aims             only the rows that have an aim\n"
    "  --network NAME     only loopback, or only distant (500 µs more for each round trip)\n"
    "  --transport NAME   only pipelined, or only libmemcached\n"
    "  --runs N           runs of each side, in turn (default 5, at most 99)\n"
    "  --ms N             the length of a run (default 100, at most 5000)\n"
    "  --quick            one very short run of everything, to see that it works\n"
    "  --json             an object a line, in place of Markdown\n";

static bool read_number(const char *text, size_t most, size_t *number) {
    char *end;
    *number = strtoul(text, &end, 10);
    return *end == '\0' && *number >= 1 && *number <= most;
}

static bool skip_the_other(const char *text, const char *const names[2], bool skips[2]) {
    for (size_t i = 0; i < 2; i++) {
        skips[i] = strcmp(text, names[i]) != 0;
    }
    return skips[0] != skips[1];
}

static bool read_flag(bench_settings *chosen, const char *word) {
    if (strcmp(word, "--json") == 0) {
        chosen->json = true;
    } else if (strcmp(word, "--aims") == 0) {
        chosen->only_aims = true;
    } else if (strcmp(word, "--quick") == 0) {
        chosen->plan.runs = 1;
        chosen->plan.run_us = 5000;
        chosen->dedup_lines = 1000;
        chosen->cluster_keys = 1000;
    } else {
        return false;
    }
    return true;
}

static bool read_option(bench_settings *chosen, const char *word, const char *value) {
    size_t number;
    if (strcmp(word, "--redis") == 0) {
        chosen->redis = value;
    } else if (strcmp(word, "--redisbloom") == 0) {
        chosen->redisbloom = value;
    } else if (strcmp(word, "--only") == 0 && chosen->text_count < MAX_TEXTS) {
        chosen->texts[chosen->text_count++] = value;
    } else if (strcmp(word, "--network") == 0) {
        return skip_the_other(value, network_names, chosen->skips_network);
    } else if (strcmp(word, "--transport") == 0) {
        return skip_the_other(value, transport_names, chosen->plan.skips);
    } else if (strcmp(word, "--runs") == 0 && read_number(value, MAX_RUNS, &number)) {
        chosen->plan.runs = number;
    } else if (strcmp(word, "--ms") == 0 && read_number(value, 5000, &number)) {
        chosen->plan.run_us = (int64_t)number * 1000;
    } else {
        return false;
    }
    return true;
}

const char *settings_read(bench_settings *chosen, char **words) {
    *chosen = (bench_settings){.plan = {.runs = 5, .run_us = 100000},
                               .dedup_lines = 1000000,
                               .cluster_keys = 100000,
                               .redis = "redis-server"};
    for (const char *word; (word = *words++);) {
        if (!read_flag(chosen, word) && !(*words && read_option(chosen, word, *words++))) {
            return word;
        }
    }
    return NULL;
}

bool settings_choose(const bench_settings *chosen, const char *name, bench_network network,
                     double aim) {
    bool is_named = chosen->text_count == 0;
    for (size_t i = 0; i < chosen->text_count; i++) {
        is_named |= strstr(name, chosen->texts[i]) != NULL;
    }
    return is_named && !chosen->skips_network[network] && (aim > 0 || !chosen->only_aims);
}
