/* The transport on libmemcached, which works through a wire batch one blocking command at a time.
 */
#ifndef CASKIT_STORE_LIBMEMCACHED_TRANSPORT_H
#define CASKIT_STORE_LIBMEMCACHED_TRANSPORT_H

#include <caskit-private/store.h>

ck_transport caskit__libmemcached_transport(void);

#endif
