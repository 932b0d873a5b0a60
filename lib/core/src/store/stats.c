#include <caskit-private/checks.h>
#include <caskit-private/store.h>

void caskit__stats_each(caskit_bytes lines, ck_stat_fn on_stat, void *context) {
    while (lines.size > 0) {
        caskit_bytes line = caskit__split(&lines, '\n');
        caskit_bytes name = caskit__split(&line, ' ');
        on_stat(context, name, line);
    }
}
