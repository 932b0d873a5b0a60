/* Each `_start` keeps its arguments, with which a task then makes the blocking call. */
#include <caskit/bloom_async.h>

#include "repair.h"

#include <caskit-private/start.h>

/* The arguments of all calls. Each sets its own. */
typedef struct given {
    caskit_bloom **filter_place;
    caskit_client *client;
    caskit_bytes name;
    const caskit_bloom_settings *settings;
    const caskit_bloom_options *options;
    caskit_bloom *filter;
    caskit_bytes item;
    caskit_bloom_answer *answer;
    const caskit_bytes *items;
    size_t count;
    caskit_bloom_answer *answers;
    caskit_bloom_report *report;
    const char *path;
    caskit_bloom *from;
    caskit_bloom_repair **repair_place;
    const caskit_bloom_repair_options *repair_options;
    caskit_bloom_repair *repair;
    caskit_bloom_repair_report *repair_report;
} given;

static caskit_status start(caskit_call **call, caskit_loop *loop, const caskit_client *client,
                           ck_run_fn run, const given *it, caskit_error *error) {
    return caskit__start(call, loop, (ck_start){client, run, it, sizeof *it}, error);
}

static caskit_status run_create(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_create(it->filter_place, it->client, it->name, it->settings, it->options,
                               error);
}

caskit_status caskit_bloom_create_start(caskit_call **call, caskit_loop *loop,
                                        caskit_bloom **filter, caskit_client *client,
                                        caskit_bytes name, const caskit_bloom_settings *settings,
                                        const caskit_bloom_options *options, caskit_error *error) {
    given it = {.filter_place = filter,
                .client = client,
                .name = name,
                .settings = settings,
                .options = options};
    return start(call, loop, client, run_create, &it, error);
}

static caskit_status run_open(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_open(it->filter_place, it->client, it->name, it->options, error);
}

caskit_status caskit_bloom_open_start(caskit_call **call, caskit_loop *loop, caskit_bloom **filter,
                                      caskit_client *client, caskit_bytes name,
                                      const caskit_bloom_options *options, caskit_error *error) {
    given it = {.filter_place = filter, .client = client, .name = name, .options = options};
    return start(call, loop, client, run_open, &it, error);
}

static caskit_status run_add(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_add(it->filter, it->item, it->answer, error);
}

caskit_status caskit_bloom_add_start(caskit_call **call, caskit_loop *loop, caskit_bloom *filter,
                                     caskit_bytes item, caskit_bloom_answer *answer,
                                     caskit_error *error) {
    given it = {.filter = filter, .item = item, .answer = answer};
    return start(call, loop, filter ? filter->client : NULL, run_add, &it, error);
}

static caskit_status run_check(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_check(it->filter, it->item, it->answer, error);
}

caskit_status caskit_bloom_check_start(caskit_call **call, caskit_loop *loop, caskit_bloom *filter,
                                       caskit_bytes item, caskit_bloom_answer *answer,
                                       caskit_error *error) {
    given it = {.filter = filter, .item = item, .answer = answer};
    return start(call, loop, filter ? filter->client : NULL, run_check, &it, error);
}

static caskit_status run_add_many(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_add_many(it->filter, it->items, it->count, it->answers, error);
}

caskit_status caskit_bloom_add_many_start(caskit_call **call, caskit_loop *loop,
                                          caskit_bloom *filter, const caskit_bytes *items,
                                          size_t count, caskit_bloom_answer *answers,
                                          caskit_error *error) {
    given it = {.filter = filter, .items = items, .count = count, .answers = answers};
    return start(call, loop, filter ? filter->client : NULL, run_add_many, &it, error);
}

static caskit_status run_check_many(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_check_many(it->filter, it->items, it->count, it->answers, error);
}

caskit_status caskit_bloom_check_many_start(caskit_call **call, caskit_loop *loop,
                                            caskit_bloom *filter, const caskit_bytes *items,
                                            size_t count, caskit_bloom_answer *answers,
                                            caskit_error *error) {
    given it = {.filter = filter, .items = items, .count = count, .answers = answers};
    return start(call, loop, filter ? filter->client : NULL, run_check_many, &it, error);
}

static caskit_status run_info(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_info(it->filter, it->report, error);
}

caskit_status caskit_bloom_info_start(caskit_call **call, caskit_loop *loop, caskit_bloom *filter,
                                      caskit_bloom_report *report, caskit_error *error) {
    given it = {.filter = filter, .report = report};
    return start(call, loop, filter ? filter->client : NULL, run_info, &it, error);
}

static caskit_status run_save(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_save(it->filter, it->path, error);
}

caskit_status caskit_bloom_save_start(caskit_call **call, caskit_loop *loop, caskit_bloom *filter,
                                      const char *path, caskit_error *error) {
    given it = {.filter = filter, .path = path};
    return start(call, loop, filter ? filter->client : NULL, run_save, &it, error);
}

static caskit_status run_load(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_load(it->filter_place, it->client, it->name, it->path, it->options, error);
}

caskit_status caskit_bloom_load_start(caskit_call **call, caskit_loop *loop, caskit_bloom **filter,
                                      caskit_client *client, caskit_bytes name, const char *path,
                                      const caskit_bloom_options *options, caskit_error *error) {
    given it = {
        .filter_place = filter, .client = client, .name = name, .path = path, .options = options};
    return start(call, loop, client, run_load, &it, error);
}

static caskit_status run_drop(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_drop(it->client, it->name, it->options, error);
}

caskit_status caskit_bloom_drop_start(caskit_call **call, caskit_loop *loop, caskit_client *client,
                                      caskit_bytes name, const caskit_bloom_options *options,
                                      caskit_error *error) {
    given it = {.client = client, .name = name, .options = options};
    return start(call, loop, client, run_drop, &it, error);
}

static caskit_status run_union(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_union(it->filter, it->from, it->report, error);
}

caskit_status caskit_bloom_union_start(caskit_call **call, caskit_loop *loop, caskit_bloom *into,
                                       caskit_bloom *from, caskit_bloom_report *report,
                                       caskit_error *error) {
    given it = {.filter = into, .from = from, .report = report};
    return start(call, loop, into ? into->client : NULL, run_union, &it, error);
}

static caskit_status run_repair_begin(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_repair_begin(it->repair_place, it->filter, it->repair_options, error);
}

caskit_status caskit_bloom_repair_begin_start(caskit_call **call, caskit_loop *loop,
                                              caskit_bloom_repair **repair, caskit_bloom *filter,
                                              const caskit_bloom_repair_options *options,
                                              caskit_error *error) {
    given it = {.repair_place = repair, .filter = filter, .repair_options = options};
    return start(call, loop, filter ? filter->client : NULL, run_repair_begin, &it, error);
}

static caskit_status run_repair_add(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_repair_add(it->repair, it->items, it->count, error);
}

caskit_status caskit_bloom_repair_add_start(caskit_call **call, caskit_loop *loop,
                                            caskit_bloom_repair *repair, const caskit_bytes *items,
                                            size_t count, caskit_error *error) {
    given it = {.repair = repair, .items = items, .count = count};
    return start(call, loop, repair ? repair->filter->client : NULL, run_repair_add, &it, error);
}

static caskit_status run_repair_finish(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_bloom_repair_finish(it->repair, it->repair_report, error);
}

caskit_status caskit_bloom_repair_finish_start(caskit_call **call, caskit_loop *loop,
                                               caskit_bloom_repair *repair,
                                               caskit_bloom_repair_report *report,
                                               caskit_error *error) {
    given it = {.repair = repair, .repair_report = report};
    return start(call, loop, repair ? repair->filter->client : NULL, run_repair_finish, &it, error);
}
