/* The public update loop. A user's bytes are the body, as one msgpack bin. */
#include "update/values.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/task.h>
#include <caskit-private/update.h>

#include <stdlib.h>
#include <string.h>

static const ck_kind value_kind = {.name = "value", .format = 1};

struct caskit_change {
    ck_step *step;
    caskit_error *error;
    caskit_status status;
};

typedef struct user_update {
    caskit_update_fn function;
    void *context;
    caskit_update_result result;
} user_update;

caskit_status caskit_values_open(caskit_values **values, caskit_client *client, const char *family,
                                 const caskit_values_options *options, caskit_error *error) {
    CK_TRY(ck_check_given(values, "place for the handle", error));
    *values = NULL;
    caskit_values opened = {.client = client};
    CK_TRY(caskit__struct_in(&opened.options, sizeof opened.options, options, error));
    CK_TRY(caskit__key_family(&opened.family, client, &value_kind, caskit_str(family), error));
    *values = caskit__duplicate(&opened, sizeof opened);
    return *values ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_values_close(caskit_values *values) {
    free(values);
}

void caskit_change_write(caskit_change *change, caskit_bytes bytes, uint64_t lifetime_ms) {
    if (!bytes.data) {
        change->status = CK_INVALID(change->error, "the new value is NULL");
    } else if (bytes.size > CASKIT_MAX_VALUE_SIZE) {
        change->status = CK_FAIL(change->error, CASKIT_OVER_LIMIT,
                                 "the new value has %zu bytes, over the limit of %d", bytes.size,
                                 CASKIT_MAX_VALUE_SIZE);
    } else {
        change->status = caskit__check_duration(lifetime_ms, "lifetime", change->error);
    }
    if (change->status == CASKIT_OK) {
        caskit__buffer_clear(change->step->out);
        caskit__pack_bytes(change->step->out, bytes);
        caskit__step_write(change->step, lifetime_ms);
    }
}

void caskit_change_delete(caskit_change *change) {
    change->status = CASKIT_OK;
    change->step->action = CK_ERASE;
}

typedef struct user_call {
    const user_update *user;
    const caskit_value *current;
    caskit_change *change;
    caskit_status status;
} user_call;

static void call_user(void *argument) {
    user_call *call = argument;
    call->status = call->user->function(call->user->context, call->current, call->change);
}

static caskit_status run_user_function(void *context, ck_step *step, caskit_error *error) {
    user_update *user = context;
    caskit_value current = CASKIT_STRUCT(caskit_value, .index = step->index, .bytes = {"", 0},
                                         .incarnation = step->current.incarnation,
                                         .version = step->current.version, .now_ms = step->now_ms);
    if (step->current.exists) {
        ck_reader reader = caskit__reader(step->current.body);
        current.bytes = caskit__read_bytes(&reader, CASKIT_MAX_VALUE_SIZE);
        if (!caskit__read_complete(&reader)) {
            return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored value is damaged");
        }
    }
    caskit_change change = {.step = step, .error = error};
    user_call call = {user, &current, &change, CASKIT_OK};
    caskit__call_back(call_user, &call);
    caskit_status status = call.status;
    if (status != CASKIT_OK) {
        return CK_FAIL(error, status, "the update function returned %s",
                       caskit_status_name(status));
    }
    bool writes = step->action == CK_WRITE;
    bool keeps = step->action == CK_KEEP;
    user->result.incarnation = writes ? step->next_incarnation : keeps ? current.incarnation : 0;
    user->result.version = writes ? step->next_version : keeps ? current.version : 0;
    return change.status;
}

static ck_update describe_update(const caskit_values *values, user_update *user) {
    return (ck_update){
        .kind = &value_kind,
        .step = run_user_function,
        .context = user,
        .repeatable = values->options.repeat_after_loss,
        .unshared = !values->options.share_writes,
    };
}

caskit_status caskit_update(caskit_values *values, caskit_bytes name, caskit_update_fn update,
                            void *context, caskit_update_result *result, caskit_error *error) {
    if (!values || !update) {
        return CK_INVALID(error, "the handle or the update function is NULL");
    }
    ck_key key;
    CK_TRY(caskit__key_member(&key, &values->family, name, "name", error));
    CK_TRY(caskit__struct_check(result, error));
    user_update user = {.function = update, .context = context};
    ck_update described = describe_update(values, &user);
    ck_call call;
    caskit__call_begin(&call, values->client);
    CK_TRY(caskit__call_end(&call, caskit__update(&call, &key, &described), error));
    caskit__struct_out(result, &user.result, sizeof user.result);
    return CASKIT_OK;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp((*(const ck_key *const *)a)->text, (*(const ck_key *const *)b)->text);
}

/* Two writes to one key by one writer could not be told apart in its records. */
static caskit_status check_distinct(const ck_key *keys, size_t count, caskit_error *error) {
    const ck_key **sorted = calloc(count, sizeof(const ck_key *));
    if (!sorted) {
        return CK_NO_MEMORY(error);
    }
    for (size_t i = 0; i < count; i++) {
        sorted[i] = &keys[i];
    }
    qsort(sorted, count, sizeof(const ck_key *), compare_keys);
    caskit_status status = CASKIT_OK;
    for (size_t i = 1; i < count && status == CASKIT_OK; i++) {
        if (caskit__key_equal(sorted[i - 1], sorted[i])) {
            status = CK_INVALID(error, "the batch names %s twice", sorted[i]->text);
        }
    }
    free(sorted);
    return status;
}

static caskit_status make_keys(ck_key *keys, const caskit_values *values, const caskit_bytes *names,
                               size_t count, caskit_error *error) {
    for (size_t i = 0; i < count; i++) {
        CK_TRY(caskit__key_member(&keys[i], &values->family, names[i], "name", error));
    }
    return check_distinct(keys, count, error);
}

caskit_status caskit_update_many(caskit_values *values, const caskit_bytes *names, size_t count,
                                 caskit_update_fn update, void *context, caskit_status *statuses,
                                 caskit_error *error) {
    if (!values || !update || (count > 0 && (!names || !statuses))) {
        return CK_INVALID(error, "the handle, names, update function or statuses are NULL");
    }
    if (count == 0) {
        return CASKIT_OK;
    }
    ck_key *keys = calloc(count, sizeof *keys);
    caskit_status status =
        keys ? make_keys(keys, values, names, count, error) : CK_NO_MEMORY(error);
    if (status == CASKIT_OK) {
        user_update user = {.function = update, .context = context};
        ck_update described = describe_update(values, &user);
        ck_call call;
        caskit__call_begin(&call, values->client);
        status = caskit__update_many(&call, keys, count, &described, statuses);
        caskit__call_end(&call, status, error);
    } else {
        for (size_t i = 0; i < count; i++) {
            statuses[i] = status;
        }
    }
    free(keys);
    return status;
}
