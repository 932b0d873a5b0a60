#include "declare.h"

#include <caskit/bloom.h>

HANDLE_TYPE(filter, caskit_bloom_close);
HANDLE_TYPE(repair, caskit_bloom_repair_free);

static const converter as_settings =
    STRUCT_OF(caskit_bloom_settings, F(capacity), F(error_rate), F(kind), F(window_ms),
              F(large_pages), F(has_source));
static const converter as_options =
    STRUCT_OF(caskit_bloom_options, F(local_copy_bytes), F(local_copy_ms), F(allow_over_full));
static const converter as_report =
    STRUCT_OF(caskit_bloom_report, F(capacity), F(error_rate), F(kind), OPTIONAL_DURATION(window),
              F(incarnation), F(pages), F(lost_pages), F(bytes), F(estimated_items), F(fill),
              F(current_error_rate), FLAG(over_full));
static const converter as_summary =
    STRUCT_OF(caskit_bloom_summary, F(created), F(false_seen), F(has_source));
static const converter as_repair_options =
    STRUCT_OF(caskit_bloom_repair_options, F(force), F(memory_bytes), F(max_missing));
static const converter as_repair_report =
    STRUCT_OF(caskit_bloom_repair_report, F(items), F(pages), F(healed_pages), F(lost_pages),
              F(checked_pages), F(max_unnoticed));

OPERATION(bloom_size, STRUCT(settings), RESULT(uint64));
OPERATION(bloom_create, RESULT(filter), HANDLE(client), BYTES(name), STRUCT(settings),
          STRUCT(options));
OPERATION(bloom_open, RESULT(filter), HANDLE(client), BYTES(name), STRUCT(options));
OPERATION(bloom_load, RESULT(filter), HANDLE(client), BYTES(name), PATH(path), STRUCT(options));
OPERATION(bloom_drop, HANDLE(client), BYTES(name), STRUCT(options));
OPERATION(bloom_add, HANDLE(filter), BYTES(item), RESULT(uint8));
OPERATION(bloom_check, HANDLE(filter), BYTES(item), RESULT(uint8));
OPERATION(bloom_add_many, HANDLE(filter), EACH(bytes, item), RESULT_FOR_EACH(uint8, item));
OPERATION(bloom_check_many, HANDLE(filter), EACH(bytes, item), RESULT_FOR_EACH(uint8, item));
OPERATION(bloom_info, HANDLE(filter), RESULT(report));
OPERATION(bloom_save, HANDLE(filter), PATH(path));
OPERATION(bloom_union, HANDLE(filter), VALUE(void *, filter, source), RESULT(report));
OPERATION(bloom_repair_begin, RESULT(repair), HANDLE(filter), STRUCT(repair_options));
OPERATION(bloom_fill_begin, RESULT(repair), HANDLE(filter), STRUCT(repair_options));
OPERATION(bloom_repair_add, HANDLE(repair), EACH(bytes, item));
OPERATION(bloom_repair_finish, HANDLE(repair), RESULT(repair_report));
OPERATION(bloom_summarize, HANDLE(filter), RESULT(summary));
GETTER(bloom_over_full, filter);
GETTER(bloom_needs_fill, filter);
