#include "stage.h"

#include "narrow_link.h"

#include <support/process.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Long enough that a starved writer shows in p99, and not as an error. */
    TIMEOUT_MS = 30000,
    FULL_CACHE_MB = 32,
};

_Thread_local caskit_error bench_error;

void bench_fail(const char *what) {
    fprintf(stderr, "bench: %s\n", what);
    _exit(1);
}

/* Makes lists[index] from the list before it and one more server. */
static void extend_list(server_list *lists, size_t index, const char *address) {
    server_list list;
    snprintf(list, sizeof list, "%.128s%s%s", index > 0 ? lists[index - 1] : "",
             index > 0 ? "," : "", address);
    memcpy(lists[index], list, sizeof list);
}

/* Redis listens before it loads a module, so only a reply shows that it has started. */
static bool answers(uint16_t port) {
    redisContext *redis = redisConnect("127.0.0.1", port);
    void *reply = redis && !redis->err ? redisCommand(redis, "PING") : NULL;
    bool answered = reply != NULL;
    freeReplyObject(reply);
    redisFree(redis);
    return answered;
}

static server start_redis(bench_stage *stage, const char *program, const char *module) {
    stage->has_redisbloom = module != NULL;
    stage->redis_port = free_port();
    char port[8];
    snprintf(port, sizeof port, "%u", stage->redis_port);
    stage->redis_pid = process_fork();
    if (stage->redis_pid == 0) {
        execlp(program, program, "--bind", "127.0.0.1", "--port", port, "--save", "",
               "--appendonly", "no", "--logfile", "/dev/null", module ? "--loadmodule" : NULL,
               module, NULL);
        die(program);
    }
    server redis = {0};
    snprintf(redis.address, sizeof redis.address, "127.0.0.1:%s", port);
    if (!await_listener(stage->redis_pid, redis.address) || !answers(stage->redis_port)) {
        fprintf(stderr, "bench: %s did not start%s%s\n", program, module ? " with the module " : "",
                module ? module : "");
        _exit(1);
    }
    return redis;
}

static void fill(const server *cache) {
    int link = connect_to(cache->address);
    FILE *out = fdopen(link, "w");
    EXPECT(out);
    for (size_t i = 0, bytes = 0; bytes < (size_t)FULL_CACHE_MB * 3 << 19; i++) {
        int size = 20 + (int)(i * 7919 % 100 * (i % 4 == 0 ? 40 : 7));
        bytes += (size_t)fprintf(out, "set page%zu 0 0 %d noreply\r\n%*s\r\n", i, size, size, "");
    }
    char none;
    EXPECT(fputs("quit\r\n", out) >= 0 && fflush(out) == 0 && read(link, &none, 1) == 0);
    fclose(out);
}

void stage_start(bench_stage *stage, const char *redis, const char *redisbloom) {
    server redis_server = start_redis(stage, redis, redisbloom);
    char address[32];
    for (size_t i = 0; i < 3; i++) {
        server_start_tcp(&stage->memcached[i], "-m 1024");
        extend_list(stage->server_lists, i, stage->memcached[i].address);
        uint16_t port;
        stage->narrow_links[i] = narrow_link_start(&stage->memcached[i], &port);
        snprintf(address, sizeof address, "127.0.0.1:%u", port);
        extend_list(stage->narrow_lists, i, address);
    }
    slow_relay_start(&stage->to_memcached[CLEARED], &stage->memcached[0], 0);
    for (bench_server kind = SETTLED; kind < SERVER_KINDS; kind++) {
        snprintf(address, sizeof address, "-m %d", kind == FULL ? FULL_CACHE_MB : 1024);
        server_start_tcp(&stage->uncleared[kind], address);
        slow_relay_start(&stage->to_memcached[kind], &stage->uncleared[kind], 0);
    }
    fill(&stage->uncleared[FULL]);
    slow_relay_start(&stage->to_redis, &redis_server, 0);
}

void stage_delay_replies(const bench_stage *stage, bool delays) {
    *stage->to_redis.delay_us = delays ? DISTANCE_US : 0;
    for (bench_server kind = CLEARED; kind < SERVER_KINDS; kind++) {
        *stage->to_memcached[kind].delay_us = delays ? DISTANCE_US : 0;
    }
}

static redisContext *connect_to_redis(uint16_t port) {
    redisContext *redis = redisConnect("127.0.0.1", port);
    if (!redis || redis->err) {
        bench_fail("cannot connect to Redis");
    }
    return redis;
}

void stage_clear(const bench_stage *stage) {
    for (size_t i = 0; i < 3; i++) {
        server_flush(&stage->memcached[i]);
    }
    bench_worker cleaner = {.redis = connect_to_redis(stage->redis_port)};
    redisAppendCommand(cleaner.redis, "FLUSHALL");
    redis_next_number(&cleaner);
    redisFree(cleaner.redis);
}

bool stage_can_run(const bench_stage *stage, const bench_side *side) {
    if (!side->needs_command) {
        return !side->needs_redisbloom || stage->has_redisbloom;
    }
    bench_worker asker = {.redis = connect_to_redis(stage->redis_port)};
    redisAppendCommand(asker.redis, "COMMAND INFO %s", side->needs_command);
    redisReply *info = redis_next_reply(&asker);
    bool is_known = info->element[0]->type != REDIS_REPLY_NIL;
    freeReplyObject(info);
    redisFree(asker.redis);
    return is_known;
}

/* Copies what follows `label` in the text, up to the end of a word. */
static void copy_field(char field[32], const char *text, const char *label) {
    const char *found = strstr(text, label);
    EXPECT(found && sscanf(found + strlen(label), "%31[^,\r\n ]", field) == 1);
}

stage_versions stage_read_versions(const bench_stage *stage) {
    stage_versions versions = {0};
    char line[64] = "";
    int link = connect_to(stage->memcached[0].address);
    EXPECT(write(link, "version\r\n", 9) == 9 && read(link, line, sizeof line - 1) > 0);
    close(link);
    copy_field(versions.memcached, line, "VERSION ");

    bench_worker asker = {.redis = connect_to_redis(stage->redis_port)};
    redisAppendCommand(asker.redis, "INFO");
    redisReply *info = redis_next_reply(&asker);
    copy_field(versions.redis, info->str, "redis_version:");
    if (stage->has_redisbloom) {
        const char *label = "module:name=bf,ver=";
        if (!strstr(info->str, label)) {
            bench_fail("the module is not RedisBloom");
        }
        copy_field(versions.redisbloom, info->str, label);
        unsigned number = (unsigned)strtoul(versions.redisbloom, NULL, 10);
        snprintf(versions.redisbloom, sizeof versions.redisbloom, "%u.%u.%u", number / 10000,
                 number / 100 % 100, number % 100);
    }
    freeReplyObject(info);
    redisFree(asker.redis);
    return versions;
}

void stage_stop(bench_stage *stage) {
    for (size_t i = 0; i < 3; i++) {
        process_kill(stage->narrow_links[i]);
        server_stop(&stage->memcached[i]);
    }
    for (bench_server kind = CLEARED; kind < SERVER_KINDS; kind++) {
        slow_relay_stop(&stage->to_memcached[kind]);
        server_stop(&stage->uncleared[kind]);
    }
    slow_relay_stop(&stage->to_redis);
    process_kill(stage->redis_pid);
}

caskit_client *bench_client(const bench_worker *worker) {
    caskit_client *client;
    MUST(caskit_client_new(
        &client,
        &CASKIT_CLIENT_OPTIONS(.servers = worker->servers, .transport = worker->transport,
                               .timeout_ms = TIMEOUT_MS, .max_attempts = UINT64_MAX),
        &bench_error));
    return client;
}

bench_worker stage_worker(const bench_stage *stage, const bench_entrant *entrant, size_t index,
                          caskit_client *client) {
    const bench_row *row = entrant->row;
    const server_list *lists = row->narrow ? stage->narrow_lists : stage->server_lists;
    bool distant = entrant->network == DISTANT;
    uint16_t redis_port = distant ? stage->to_redis.port : stage->redis_port;
    const char *near = row->server == CLEARED ? lists[row->servers ? row->servers - 1 : 0]
                                              : stage->uncleared[row->server].address;
    bench_worker worker = {
        .row = row,
        .index = index,
        .servers = distant ? stage->to_memcached[row->server].address : near,
        .transport = entrant->transport,
        .redis = entrant->side->uses_redis ? connect_to_redis(redis_port) : NULL,
    };
    worker.client = client ? client : bench_client(&worker);
    return worker;
}

size_t bench_workers(const bench_row *row) {
    return row->workers ? row->workers : 1;
}

uint64_t bench_pick(const bench_worker *worker, uint64_t count) {
    uint64_t bits = (worker->turn + (worker->index << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    return ((bits ^ bits >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 32) % count;
}

bench_name bench_name_of(uint64_t number) {
    bench_name name;
    snprintf(name.text, sizeof name.text, "name-%" PRIu64, number);
    return name;
}

redisReply *redis_next_reply(const bench_worker *worker) {
    void *any;
    if (redisGetReply(worker->redis, &any) != REDIS_OK) {
        bench_fail(worker->redis->errstr);
    }
    redisReply *reply = any;
    if (reply->type == REDIS_REPLY_ERROR) {
        bench_fail(reply->str);
    }
    return reply;
}

long long redis_next_number(const bench_worker *worker) {
    redisReply *reply = redis_next_reply(worker);
    long long number = reply->type == REDIS_REPLY_STATUS ? 1 : reply->integer;
    freeReplyObject(reply);
    return number;
}

char *redis_load(const bench_worker *worker, const char *script) {
    redisAppendCommand(worker->redis, "SCRIPT LOAD %s", script);
    return redis_next_reply(worker)->str;
}
