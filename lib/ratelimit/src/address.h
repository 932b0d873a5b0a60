/* Reads IP addresses as web servers write them. */
#ifndef CASKIT_RATELIMIT_ADDRESS_H
#define CASKIT_RATELIMIT_ADDRESS_H

#include <caskit/base.h>

#include <netinet/in.h>
#include <stdbool.h>

/* Ignores a port, brackets and an interface. An IPv4 address is given as one in ::ffff:0:0/96. */
bool caskit__address_parse(caskit_bytes text, struct in6_addr *address);

#endif
