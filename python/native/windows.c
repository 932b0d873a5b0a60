#include "declare.h"

#include <caskit/ratelimit_windows.h>

HANDLE_TYPE(windows, caskit_ratelimit_windows_close);

static const converter as_window =
    STRUCT_OF(caskit_ratelimit_window, F(count), F(previous), F(ends_at_ms), F(now_ms));

OPERATION(ratelimit_windows_open, RESULT(windows), HANDLE(client));
OPERATION(ratelimit_fixed_add, HANDLE(windows), BYTES(key), UINT64(expiry), INT64(amount),
          UINT32(elastic_expiry), RESULT(int64));
OPERATION(ratelimit_sliding_add, HANDLE(windows), BYTES(key), UINT64(expiry), INT64(amount),
          INT64(limit), RESULT(uint32));
OPERATION(ratelimit_window_read, HANDLE(windows), UINT32(kind), BYTES(key), UINT64(expiry),
          RESULT(window));
OPERATION(ratelimit_window_clear, HANDLE(windows), UINT32(kind), BYTES(key));
