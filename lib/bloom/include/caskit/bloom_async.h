/*
 * The calls of bloom.h in the form that does not block. Each takes the place for the call and a
 * loop, and then the arguments of its blocking form. loop.h says how to go on.
 */
#ifndef CASKIT_BLOOM_ASYNC_H
#define CASKIT_BLOOM_ASYNC_H

#include <caskit/bloom.h>
#include <caskit/loop.h>

#ifdef __cplusplus
extern "C" {
#endif

CASKIT_API caskit_status caskit_bloom_create_start(caskit_call **call, caskit_loop *loop,
                                                   caskit_bloom **filter, caskit_client *client,
                                                   caskit_bytes name,
                                                   const caskit_bloom_settings *settings,
                                                   const caskit_bloom_options *options,
                                                   caskit_error *error);
CASKIT_API caskit_status caskit_bloom_open_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_bloom **filter, caskit_client *client,
                                                 caskit_bytes name,
                                                 const caskit_bloom_options *options,
                                                 caskit_error *error);
CASKIT_API caskit_status caskit_bloom_add_start(caskit_call **call, caskit_loop *loop,
                                                caskit_bloom *filter, caskit_bytes item,
                                                caskit_bloom_answer *answer, caskit_error *error);
CASKIT_API caskit_status caskit_bloom_check_start(caskit_call **call, caskit_loop *loop,
                                                  caskit_bloom *filter, caskit_bytes item,
                                                  caskit_bloom_answer *answer, caskit_error *error);
CASKIT_API caskit_status caskit_bloom_add_many_start(caskit_call **call, caskit_loop *loop,
                                                     caskit_bloom *filter,
                                                     const caskit_bytes *items, size_t count,
                                                     caskit_bloom_answer *answers,
                                                     caskit_error *error);
CASKIT_API caskit_status caskit_bloom_check_many_start(caskit_call **call, caskit_loop *loop,
                                                       caskit_bloom *filter,
                                                       const caskit_bytes *items, size_t count,
                                                       caskit_bloom_answer *answers,
                                                       caskit_error *error);
CASKIT_API caskit_status caskit_bloom_info_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_bloom *filter, caskit_bloom_report *report,
                                                 caskit_error *error);
CASKIT_API caskit_status caskit_bloom_save_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_bloom *filter, const char *path,
                                                 caskit_error *error);
CASKIT_API caskit_status caskit_bloom_load_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_bloom **filter, caskit_client *client,
                                                 caskit_bytes name, const char *path,
                                                 const caskit_bloom_options *options,
                                                 caskit_error *error);
CASKIT_API caskit_status caskit_bloom_drop_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_client *client, caskit_bytes name,
                                                 const caskit_bloom_options *options,
                                                 caskit_error *error);
CASKIT_API caskit_status caskit_bloom_union_start(caskit_call **call, caskit_loop *loop,
                                                  caskit_bloom *into, caskit_bloom *from,
                                                  caskit_bloom_report *report, caskit_error *error);
CASKIT_API caskit_status caskit_bloom_repair_begin_start(caskit_call **call, caskit_loop *loop,
                                                         caskit_bloom_repair **repair,
                                                         caskit_bloom *filter,
                                                         const caskit_bloom_repair_options *options,
                                                         caskit_error *error);
CASKIT_API caskit_status caskit_bloom_repair_add_start(caskit_call **call, caskit_loop *loop,
                                                       caskit_bloom_repair *repair,
                                                       const caskit_bytes *items, size_t count,
                                                       caskit_error *error);
CASKIT_API caskit_status caskit_bloom_repair_finish_start(caskit_call **call, caskit_loop *loop,
                                                          caskit_bloom_repair *repair,
                                                          caskit_bloom_repair_report *report,
                                                          caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
