/*
 * The cursor lists the counters that were refused, so that later steps try them again. The list is
 * short, since each commit writes it and each idle step goes through it. A sweep finds the rest.
 */
#ifndef CASKIT_SHARDCOUNTER_REFUSALS_H
#define CASKIT_SHARDCOUNTER_REFUSALS_H

#include "sync/syncer.h"

/* Copies the list into the step's `to_retry`. */
caskit_status caskit__refusals_load(syncer *step, caskit_error *error);

/* Call it right after the commit of a batch, with the sorted names that got an answer. */
caskit_status caskit__refusals_update(syncer *step, const name_list *refused,
                                      const name_list *accepted, caskit_error *error);

#endif
