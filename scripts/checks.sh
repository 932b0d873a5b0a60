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

# Usage: side_by_side FUNCTION BACKGROUND_FUNCTION
# Each makes some checks. The second gets only the processor time that the first leaves.
# shellcheck disable=SC2030,SC2031 # The counts of the subshell come back through a file.
side_by_side() {
    local counts background more_passed=0 more_failed=1
    counts=$(mktemp)
    (
        renice -n 19 -p "$BASHPID" >/dev/null
        passed=0 failed=0
        "$2"
        echo "$passed $failed" >"$counts"
    ) &
    background=$!
    "$1"
    wait "$background"
    [[ ! -s $counts ]] || read -r more_passed more_failed <"$counts"
    rm "$counts"
    passed=$((passed + more_passed))
    failed=$((failed + more_failed))
}

report_checks() {
    echo "$passed passed, $failed failed"
    ((failed == 0))
}
