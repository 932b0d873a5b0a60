/* What a database's error means for a sync. */
#include <caskit/shardcounter_sql.h>

#include <caskit-private/checks.h>

#include <string.h>

/* The first two characters of an SQLSTATE are its class. */
static caskit_status status_of_state(const char *state) {
    static const struct {
        char class[3];
        caskit_status status;
    } known[] = {
        {"22", CASKIT_INVALID_ARGUMENT}, /* A value does not fit its type. */
        {"23", CASKIT_INVALID_ARGUMENT}, /* A constraint. */
        {"54", CASKIT_INVALID_ARGUMENT}, /* A name is too long for the index. */
        {"P0", CASKIT_INVALID_ARGUMENT}, /* A trigger objects. */
        {"3F", CASKIT_MISMATCH},         /* There is no schema. */
        {"42", CASKIT_MISMATCH},         /* A table, a column or a right is missing. */
        {"40", CASKIT_CONTENTION},       /* A deadlock, or a conflict under strict isolation. */
    };
    for (size_t i = 0; i < CK_COUNT(known); i++) {
        if (strncmp(state, known[i].class, 2) == 0) {
            return known[i].status;
        }
    }
    return CASKIT_UNAVAILABLE;
}

/* MySQL gives many of these the catch-all state, and some drivers pass on none. */
static caskit_status status_of_number(uint64_t number) {
    static const struct {
        uint16_t numbers[12];
        caskit_status status;
    } known[] = {
        /* A value does not fit its type, or the column's character set. */
        {{1264, 1265, 1267, 1270, 1271, 1292, 1366, 1406, 1411, 1690, 3988},
         CASKIT_INVALID_ARGUMENT},
        /* A constraint, or a trigger objects. */
        {{1048, 1062, 1364, 1451, 1452, 1644, 3819, 4025}, CASKIT_INVALID_ARGUMENT},
        /* A schema, a table, a column or a right is missing, or the server is too old. */
        {{1044, 1046, 1049, 1054, 1060, 1064, 1103, 1142, 1143, 1146, 1288}, CASKIT_MISMATCH},
        /* A deadlock. */
        {{1213}, CASKIT_CONTENTION},
    };
    for (size_t i = 0; i < CK_COUNT(known); i++) {
        for (const uint16_t *each = known[i].numbers; *each; each++) {
            if (*each == number) {
                return known[i].status;
            }
        }
    }
    return CASKIT_UNAVAILABLE;
}

caskit_status caskit_shardcounter_sql_status(const char *state, uint64_t number) {
    return state ? status_of_state(state) : status_of_number(number);
}
