/*
 * The calls of idgen.h in the form that does not block. Each takes the place for the call and a
 * loop, and then the arguments of its blocking form. loop.h says how to go on.
 */
#ifndef CASKIT_IDGEN_ASYNC_H
#define CASKIT_IDGEN_ASYNC_H

#include <caskit/idgen.h>
#include <caskit/loop.h>

#ifdef __cplusplus
extern "C" {
#endif

CASKIT_API caskit_status caskit_idgen_next_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_idgen *ids, uint64_t *id,
                                                 caskit_error *error);
CASKIT_API caskit_status caskit_idgen_next_many_start(caskit_call **call, caskit_loop *loop,
                                                      caskit_idgen *ids, uint64_t *batch,
                                                      size_t count, caskit_error *error);
CASKIT_API caskit_status caskit_idgen_inspect_start(caskit_call **call, caskit_loop *loop,
                                                    caskit_idgen *ids, caskit_idgen_info *info,
                                                    caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
