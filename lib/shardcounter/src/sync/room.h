/* Which servers can take more counters without evicting what others have stored. */
#ifndef CASKIT_SHARDCOUNTER_ROOM_H
#define CASKIT_SHARDCOUNTER_ROOM_H

#include "handle.h"

/* Set `counters`, and zero the rest. Use a new one for each batch. */
typedef struct server_room {
    caskit_shardcounter *counters;
    bool is_known[CK_MAX_KNOWN_SERVERS];
    uint64_t bytes[CK_MAX_KNOWN_SERVERS];
} server_room;

/* Sets aside the room for a new counter. CASKIT_SERVER_FULL if a server lacks it, or cannot say. */
caskit_status caskit__room_take(server_room *room, caskit_bytes name, caskit_error *error);

#endif
