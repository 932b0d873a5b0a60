/*
 * The calls of update.h in the form that does not block. Each takes the place for the call and a
 * loop, and then the arguments of its blocking form. loop.h says how to go on.
 */
#ifndef CASKIT_UPDATE_ASYNC_H
#define CASKIT_UPDATE_ASYNC_H

#include <caskit/loop.h>
#include <caskit/update.h>

#ifdef __cplusplus
extern "C" {
#endif

CASKIT_API caskit_status caskit_update_start(caskit_call **call, caskit_loop *loop,
                                             caskit_values *values, caskit_bytes name,
                                             caskit_update_fn update, void *context,
                                             caskit_update_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_update_many_start(caskit_call **call, caskit_loop *loop,
                                                  caskit_values *values, const caskit_bytes *names,
                                                  size_t count, caskit_update_fn update,
                                                  void *context, caskit_status *statuses,
                                                  caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
