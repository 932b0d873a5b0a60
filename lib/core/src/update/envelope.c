#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/envelope.h>
#include <caskit-private/store.h>

#include <inttypes.h>

enum {
    FIELD_COUNT = 10,
    MAX_KIND_SIZE = 32,
};

static void read_records(ck_reader *reader, ck_envelope *envelope) {
    uint64_t numbers[2 * CK_MAX_WRITERS]; /* A writer and its age, by turns. */
    size_t count = caskit__read_array(reader, 2 * (size_t)CK_MAX_WRITERS);
    size_t record_count = envelope->record_count = count / 2;
    caskit__read_pairs(reader, numbers, record_count);
    uint64_t version = envelope->version;
    bool valid = count % 2 == 0;
    for (size_t i = 0; i < record_count; i++) {
        valid &= numbers[2 * i + 1] <= version;
        envelope->records[i] = (ck_writer_record){numbers[2 * i], version - numbers[2 * i + 1]};
    }
    caskit__read_require(reader, valid);
}

caskit_status caskit__envelope_decode(ck_envelope *envelope, caskit_bytes stored,
                                      const ck_kind *kind, caskit_error *error) {
    ck_reader reader = caskit__reader(stored);
    size_t fields = caskit__read_array(&reader, SIZE_MAX);
    uint64_t format = caskit__read_uint(&reader, UINT64_MAX);
    if (!caskit__bytes_equal(caskit__read_text(&reader, MAX_KIND_SIZE), caskit_str(kind->name))) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored value is not a caskit '%s' value",
                       kind->name);
    }
    if (format > kind->format) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE,
                       "the stored value has the newer format %" PRIu64 "; upgrade caskit", format);
    }
    caskit__read_require(&reader, format == kind->format && fields == FIELD_COUNT);
    envelope->origin = caskit__read_uint(&reader, UINT64_MAX);
    envelope->version = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
    envelope->born = caskit__read_uint(&reader, envelope->version);
    envelope->expires_at_ms = (int64_t)caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
    envelope->pinned_until_s = (int64_t)caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
    envelope->horizon = caskit__read_uint(&reader, envelope->version);
    read_records(&reader, envelope);
    envelope->rest = (caskit_bytes){reader.next, (size_t)(reader.end - reader.next)};
    bool deleted = caskit__read_nil(&reader);
    size_t left = deleted && kind->takes_appends ? 0 : (size_t)(reader.end - reader.next);
    envelope->body = (caskit_bytes){reader.next, left};
    if (reader.failed || envelope->born == 0 || deleted != (envelope->body.size == 0)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored value is damaged");
    }
    return CASKIT_OK;
}

/* Holds a place in the list for a writer yet to come. At version 0, it is the first to be dropped,
 * and dropping it leaves the horizon alone. */
static const ck_writer_record spare_record = {.writer = UINT64_MAX, .version = 0};

/* A value that was made without spare records is not given any, since that would enlarge it. */
static bool has_steady_size(const ck_envelope *envelope, const ck_kind *kind) {
    return kind->steady_writers > 0 &&
           (envelope->version == 1 || envelope->record_count == kind->steady_writers);
}

static void pack_records(ck_buffer *out, const ck_envelope *envelope, size_t steady_writers) {
    uint64_t numbers[2 * CK_MAX_WRITERS];
    size_t count = steady_writers ? steady_writers : envelope->record_count;
    for (size_t i = 0; i < count; i++) {
        ck_writer_record record = i < envelope->record_count ? envelope->records[i] : spare_record;
        numbers[2 * i] = record.writer;
        numbers[2 * i + 1] = envelope->version - record.version;
    }
    caskit__pack_array(out, 2 * count);
    if (steady_writers) {
        caskit__pack_wide_pairs(out, numbers, count);
        return;
    }
    for (size_t i = 0; i < 2 * count; i++) {
        caskit__pack_uint(out, numbers[i]);
    }
}

void caskit__envelope_encode(ck_buffer *out, const ck_envelope *envelope, const ck_kind *kind) {
    bool steady = has_steady_size(envelope, kind);
    void (*pack_id)(ck_buffer *, uint64_t) = steady ? caskit__pack_wide64 : caskit__pack_uint;
    void (*pack_count)(ck_buffer *, uint64_t) = steady ? caskit__pack_wide32 : caskit__pack_uint;
    caskit__pack_array(out, FIELD_COUNT);
    caskit__pack_uint(out, kind->format);
    caskit__pack_text(out, kind->name);
    pack_id(out, envelope->origin);
    pack_count(out, envelope->version);
    caskit__pack_uint(out, envelope->born);
    caskit__pack_int(out, envelope->expires_at_ms);
    pack_count(out, (uint64_t)envelope->pinned_until_s);
    pack_count(out, envelope->horizon);
    pack_records(out, envelope, steady ? kind->steady_writers : 0);
    if (envelope->body.size == 0) {
        caskit__pack_nil(out);
    }
    caskit__buffer_append(out, envelope->body.data, envelope->body.size);
}

bool caskit__envelope_live(const ck_envelope *envelope, int64_t now_ms) {
    return envelope->body.size > 0 &&
           (envelope->expires_at_ms == 0 || now_ms < envelope->expires_at_ms);
}

uint64_t caskit__envelope_incarnation(const ck_envelope *envelope) {
    uint64_t incarnation = envelope->origin + envelope->born - 1;
    return incarnation ? incarnation : 1;
}

uint32_t caskit__ttl_ms(int64_t expires_at_ms, int64_t now_ms) {
    int64_t ttl_s = (CK_MAX(expires_at_ms - now_ms, 0) + 999) / 1000 + CK_TTL_SLACK_S;
    return expires_at_ms == 0 || ttl_s > CK_MAX_TTL_S ? 0 : (uint32_t)ttl_s * 1000;
}
