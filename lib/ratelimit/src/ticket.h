/* A ticket is the record that would settle its hit, as text: docs/formats/ratelimit.md. Pure. */
#ifndef CASKIT_RATELIMIT_TICKET_H
#define CASKIT_RATELIMIT_TICKET_H

#include "journal/record.h"

#include <caskit-private/key.h>

/* Neither allocates, so an admission cannot lose its ticket. */
void caskit__ticket_write(char *ticket, const ck_key *key, const journal_record *settlement);
caskit_status caskit__ticket_read(journal_record *settlement, const ck_key *key, const char *ticket,
                                  caskit_error *error);

#endif
