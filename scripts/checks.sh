# shellcheck shell=bash
# Runs named checks, shows the output of those that fail, and counts them.

passed=0
failed=0

# Usage: check NAME COMMAND...
# A function stops at its first failing command. A command that ends with its own count adds that.
check() {
    local name=$1 began=$SECONDS output status verdict=ok
    shift
    output=$(
        set -e
        "$@" 2>&1
    )
    status=$?
    if [[ ${output##*$'\n'} =~ ^([0-9]+)\ passed,\ ([0-9]+)\ failed$ ]]; then
        passed=$((passed + BASH_REMATCH[1]))
        failed=$((failed + (status != 0 && BASH_REMATCH[2] == 0 ? 1 : BASH_REMATCH[2])))
    elif ((status == 0)); then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
    fi
    if ((status != 0)); then
        echo "$output"
        verdict=FAILED
    fi
    echo "$verdict: $name ($((SECONDS - began)) s)"
}

# Usage: check_in_spare_time NAME COMMAND...
# It gets only the processor time that others leave, and so may stand still for seconds.
check_in_spare_time() {
    check "$1" at_lowest_priority "${@:2}"
}

at_lowest_priority() {
    renice -n 19 -p "$BASHPID" >/dev/null
    "$@"
}

# Usage: side_by_side FUNCTION...
# Each makes some checks.
# shellcheck disable=SC2030,SC2031 # The counts of the subshells come back through files.
side_by_side() {
    local counts name more_passed more_failed
    counts=$(mktemp -d)
    for name in "$@"; do
        (
            # The shell would have a background job ignore these, which some tests send.
            trap - INT QUIT
            passed=0 failed=0
            "$name"
            echo "$passed $failed" >"$counts/$name"
        ) &
    done
    wait
    for name in "$@"; do
        more_passed=0 more_failed=1
        [[ ! -s $counts/$name ]] || read -r more_passed more_failed <"$counts/$name"
        passed=$((passed + more_passed))
        failed=$((failed + more_failed))
    done
    rm -r "$counts"
}

report_checks() {
    echo "$passed passed, $failed failed"
    ((failed == 0))
}
