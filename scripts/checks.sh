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

report_checks() {
    echo "$passed passed, $failed failed"
    ((failed == 0))
}
