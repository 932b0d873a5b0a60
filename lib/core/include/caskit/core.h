/* All of core. Each header below opens with its promises. */
#ifndef CASKIT_CORE_H
#define CASKIT_CORE_H

#include <caskit/base.h>
#include <caskit/client.h>
#include <caskit/cluster.h>
#include <caskit/doctor.h>
#include <caskit/loop.h>
#include <caskit/metrics.h>
#include <caskit/update.h>
#include <caskit/update_async.h>

#endif
