#!/usr/bin/env bash
# Plays the explorer's long sweep on every core: a million histories in small rooms,
# and 10,000 in large ones. It takes over an hour on two.
#
#   tools/sweep.sh            from seed 1
#   tools/sweep.sh 2000000    from another
set -euo pipefail
cd "$(dirname "$0")/.."

first=${1:-1}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A build that is guided by a profile saves a tenth of the time.
go test ./internal/sim/explore -run '^$' -bench History -benchtime 1000x -cpu 1 -o "$work/test" -cpuprofile "$work/profile"
go build -pgo "$work/profile" -o "$work/sweep" ./internal/sim/sweep

status=0
sweep() { "$work/sweep" -first "$first" -failures 10 -seeds "$1" -smallest "$2" -largest "$3" -shrink="$4" || status=1; }

# Shrinking a large room's history takes minutes, and is left to whoever looks into it.
sweep 7000 13 40 false
sweep 2000 41 70 false
sweep 1000 71 100 false
sweep 1000000 3 12 true
exit "$status"
