/* The steps of a change, from any phase that a changer has taken over to the end. */
#include "cluster/changer.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <inttypes.h>

enum {
    /* A copy can be evicted by chance, and is then made again. */
    MAX_VERIFICATIONS = 3
};

typedef caskit_status (*server_job)(ck_changer *self, size_t server);

/* With no role, for every listed server. */
static caskit_status for_each_server(ck_changer *self, unsigned role, server_job job) {
    const ck_layout *layout = &self->view->layout;
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        if ((each->roles & (role | CK_GONE)) == role) {
            CK_TRY(job(self, each->server));
        }
    }
    return CASKIT_OK;
}

/* One that came back before all had the announcement may have been given a calm record. */
static caskit_status check_the_dead(ck_changer *self) {
    const ck_layout *layout = &self->view->layout;
    ck_record_poll *records = &self->records;
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        each->chosen = caskit__layout_roles(layout, each->server) & CK_GONE;
    }
    CK_TRY(caskit__record_poll_read(records));
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (caskit__layout_roles(layout, each->server) & CK_GONE &&
            caskit__changer_check_holder(self, each, layout->id, &(caskit_error){0}) == CASKIT_OK) {
            return CK_FAIL(&self->call.error, CASKIT_CONTENTION, "%s was dead, and has come back",
                           caskit_client_server_name(self->call.client, each->server));
        }
    }
    return CASKIT_OK;
}

/* Only a round that writes nothing is proof, since each write can evict another copy. */
static caskit_status copy_and_verify(ck_changer *self) {
    CK_TRY(caskit__changer_tell(self, "copying", self->expected_moves));
    CK_TRY(for_each_server(self, CK_MEMBER, caskit__copy_keys));
    for (int rounds = 0; rounds < MAX_VERIFICATIONS; rounds++) {
        self->missing_copies = 0;
        CK_TRY(caskit__changer_tell(self, "verifying", self->report.moved_keys));
        CK_TRY(for_each_server(self, CK_MEMBER, caskit__verify_copies));
        if (self->missing_copies == 0) {
            return CASKIT_OK;
        }
    }
    return CK_FAIL(
        &self->call.error, CASKIT_SERVER_FULL,
        "%s evicts the copies, of which %" PRIu64 " were missing; give it more memory (-m)",
        caskit_client_server_name(self->call.client, self->forgetful_server), self->missing_copies);
}

/* It waits also if it found the records frozen, since one of them may have been lost and put back.
 */
static caskit_status freeze_and_copy(ck_changer *self) {
    const caskit_client *client = self->call.client;
    int64_t quiet_at_us = self->wrote_at_us + CK_ANNOUNCEMENT_US;
    CK_TRY(caskit__changer_tell(self, "clearing", 0));
    CK_TRY(for_each_server(self, CK_NEXT_MEMBER, caskit__delete_strays));
    CK_TRY(for_each_server(self, CK_NEXT_MEMBER, caskit__add_spare));
    CK_TRY(check_the_dead(self));
    CK_TRY(caskit__changer_tell(self, "freezing", 0));
    for (int64_t left_us; (left_us = quiet_at_us - caskit__monotonic_us(client)) > 0;) {
        caskit__sleep_us(client, left_us);
    }
    if (self->view->layout.phase == CASKIT_CLUSTER_ANNOUNCED) {
        CK_TRY(caskit__changer_advance(self));
    }
    self->report.moved_keys = self->report.moved_bytes = 0;
    CK_TRY(self->options.no_copy ? for_each_server(self, CK_MEMBER, caskit__note_old_values)
                                 : copy_and_verify(self));
    CK_TRY(for_each_server(self, CK_NEXT_MEMBER, caskit__delete_spare));
    return caskit__changer_advance(self);
}

caskit_status caskit__changer_finish(ck_changer *self) {
    const caskit_client *client = self->call.client;
    caskit_cluster_phase phase = self->view->layout.phase;
    if (has_yet_to_copy(phase)) {
        self->announced_at_us = self->announced_at_us ? self->announced_at_us : self->wrote_at_us;
        CK_TRY(freeze_and_copy(self));
    }
    if (!is_calm(phase)) {
        CK_TRY(caskit__changer_tell(self, "switching", 0));
        CK_TRY(caskit__changer_advance(self));
        if (self->announced_at_us != 0) {
            self->report.freeze_ms =
                (uint64_t)(caskit__monotonic_us(client) - self->announced_at_us) / 1000;
        }
    }
    if (phase != CASKIT_CLUSTER_STABLE) {
        CK_TRY(caskit__changer_tell(self, "cleaning", self->report.moved_keys));
        CK_TRY(for_each_server(self, 0, caskit__delete_strays));
        CK_TRY(caskit__changer_advance(self));
    }
    return CASKIT_OK;
}
