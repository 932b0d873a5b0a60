#include "opening.h"

#include "filter.h"

static void *open_filter(void *context) {
    filter_opening *self = context;
    cli_context *cli = &self->cli;
    self->filter = cli_has(cli, "--create") ? bloom_create_for_dedup(cli) : bloom_open(cli);
    return NULL;
}

void opening_begin(filter_opening *self, const cli_context *cli, bool may_overlap) {
    *self = (filter_opening){.cli = *cli};
    self->in_thread = may_overlap && pthread_create(&self->thread, NULL, open_filter, self) == 0;
    if (!self->in_thread) {
        open_filter(self);
    }
}

caskit_bloom *opening_finish(filter_opening *self, cli_context *cli) {
    if (self->in_thread) {
        pthread_join(self->thread, NULL);
        self->in_thread = false;
    }
    cli_raise_exit(cli, (cli_exit)self->cli.exit_code);
    return self->filter;
}
