#include "native.h"

#include <caskit/bloom_async.h>

static void free_filter(void *filter) {
    caskit_bloom_close(filter);
}

static const converter as_filter = HANDLE(free_filter);

static void free_repair(void *repair) {
    caskit_bloom_repair_free(repair);
}

static const converter as_repair = HANDLE(free_repair);

#define F(name) FIELD(caskit_bloom_settings, name)
static const converter as_settings =
    STRUCT(caskit_bloom_settings, F(capacity), F(error_rate), F(kind), F(window_ms));
#undef F

#define F(name) FIELD(caskit_bloom_options, name)
static const converter as_options =
    STRUCT(caskit_bloom_options, F(local_copy_bytes), F(local_copy_ms), F(allow_over_full));
#undef F

#define F(name) FIELD(caskit_bloom_report, name)
static const converter as_report =
    STRUCT(caskit_bloom_report, F(capacity), F(error_rate), F(kind), F(window_ms), F(incarnation),
           F(pages), F(lost_pages), F(bytes), F(estimated_items), F(fill), F(current_error_rate),
           F(over_full));
#undef F

#define F(name) FIELD(caskit_bloom_summary, name)
static const converter as_summary = STRUCT(caskit_bloom_summary, F(capacity), F(error_rate),
                                           F(kind), F(window_ms), F(created), F(false_seen));
#undef F

#define F(name) FIELD(caskit_bloom_repair_options, name)
static const converter as_repair_options =
    STRUCT(caskit_bloom_repair_options, F(force), F(memory_bytes), F(max_missing));
#undef F

#define F(name) FIELD(caskit_bloom_repair_report, name)
static const converter as_repair_report =
    STRUCT(caskit_bloom_repair_report, F(items), F(pages), F(healed_pages), F(lost_pages));
#undef F

typedef struct filter_name {
    caskit_client *client;
    caskit_bytes name;
    const caskit_bloom_options *options;
} filter_name;

static filter_name take_filter_name(call_object *call) {
    filter_name named;
    named.client = take_pointer(call, &as_client, "client");
    named.name = take_bytes(call, "name");
    named.options = take_struct(call, &as_options, "options");
    return named;
}

static caskit_status bloom_size(call_object *call) {
    const caskit_bloom_settings *settings = take_struct(call, &as_settings, "settings");
    return RUN(call, caskit_bloom_size, settings, result(call, &as_uint64));
}

static caskit_status bloom_create(call_object *call) {
    filter_name named = take_filter_name(call);
    const caskit_bloom_settings *settings = take_struct(call, &as_settings, "settings");
    return START(call, caskit_bloom_create_start, result(call, &as_filter), named.client,
                 named.name, settings, named.options);
}

static caskit_status bloom_open(call_object *call) {
    filter_name named = take_filter_name(call);
    return START(call, caskit_bloom_open_start, result(call, &as_filter), named.client, named.name,
                 named.options);
}

static caskit_status bloom_load(call_object *call) {
    filter_name named = take_filter_name(call);
    const char *path = take_pointer(call, &as_path, "path");
    return START(call, caskit_bloom_load_start, result(call, &as_filter), named.client, named.name,
                 path, named.options);
}

static caskit_status bloom_drop(call_object *call) {
    filter_name named = take_filter_name(call);
    return START(call, caskit_bloom_drop_start, named.client, named.name, named.options);
}

static caskit_status ask_one(call_object *call, __typeof__(caskit_bloom_add_start) *start) {
    caskit_bloom *filter = take_pointer(call, &as_filter, "filter");
    caskit_bytes item = take_bytes(call, "item");
    return START(call, start, filter, item, result(call, &as_uint8));
}

static caskit_status ask_many(call_object *call, __typeof__(caskit_bloom_add_many_start) *start) {
    size_t count;
    caskit_bloom *filter = take_pointer(call, &as_filter, "filter");
    const caskit_bytes *items = take_array(call, &as_bytes, "each item", &count);
    return START(call, start, filter, items, count, result_array(call, &as_uint8, count));
}

static caskit_status bloom_add(call_object *call) {
    return ask_one(call, caskit_bloom_add_start);
}

static caskit_status bloom_check(call_object *call) {
    return ask_one(call, caskit_bloom_check_start);
}

static caskit_status bloom_add_many(call_object *call) {
    return ask_many(call, caskit_bloom_add_many_start);
}

static caskit_status bloom_check_many(call_object *call) {
    return ask_many(call, caskit_bloom_check_many_start);
}

static caskit_status bloom_info(call_object *call) {
    caskit_bloom *filter = take_pointer(call, &as_filter, "filter");
    return START(call, caskit_bloom_info_start, filter, result(call, &as_report));
}

static caskit_status bloom_save(call_object *call) {
    caskit_bloom *filter = take_pointer(call, &as_filter, "filter");
    const char *path = take_pointer(call, &as_path, "path");
    return START(call, caskit_bloom_save_start, filter, path);
}

static caskit_status bloom_union(call_object *call) {
    caskit_bloom *into = take_pointer(call, &as_filter, "filter");
    caskit_bloom *from = take_pointer(call, &as_filter, "source");
    return START(call, caskit_bloom_union_start, into, from, result(call, &as_report));
}

static caskit_status bloom_repair_begin(call_object *call) {
    caskit_bloom *filter = take_pointer(call, &as_filter, "filter");
    const caskit_bloom_repair_options *options = take_struct(call, &as_repair_options, "options");
    return START(call, caskit_bloom_repair_begin_start, result(call, &as_repair), filter, options);
}

static caskit_status bloom_repair_add(call_object *call) {
    size_t count;
    caskit_bloom_repair *repair = take_pointer(call, &as_repair, "repair");
    const caskit_bytes *items = take_array(call, &as_bytes, "each item", &count);
    return START(call, caskit_bloom_repair_add_start, repair, items, count);
}

static caskit_status bloom_repair_finish(call_object *call) {
    caskit_bloom_repair *repair = take_pointer(call, &as_repair, "repair");
    return START(call, caskit_bloom_repair_finish_start, repair, result(call, &as_repair_report));
}

static caskit_status bloom_over_full(call_object *call) {
    const caskit_bloom *filter = take_pointer(call, &as_filter, "filter");
    return return_object(call, PyBool_FromLong(caskit_bloom_over_full(filter)));
}

static caskit_status bloom_summarize(call_object *call) {
    const caskit_bloom *filter = take_pointer(call, &as_filter, "filter");
    return RUN(call, caskit_bloom_summarize, filter, result(call, &as_summary));
}

const operation bloom_operations[] = {
    OPERATION(bloom_check),      OPERATION(bloom_add),           OPERATION(bloom_check_many),
    OPERATION(bloom_add_many),   OPERATION(bloom_over_full),     OPERATION(bloom_summarize),
    OPERATION(bloom_size),       OPERATION(bloom_create),        OPERATION(bloom_open),
    OPERATION(bloom_load),       OPERATION(bloom_drop),          OPERATION(bloom_info),
    OPERATION(bloom_save),       OPERATION(bloom_union),         OPERATION(bloom_repair_begin),
    OPERATION(bloom_repair_add), OPERATION(bloom_repair_finish), {0},
};
