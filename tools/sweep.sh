#!/usr/bin/env bash
# Plays the explorer's long sweep on every core: a million histories in small rooms,
# and 10,000 in large ones. It takes about an hour on two.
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

"$work/sweep" -first "$first" -seeds 1000000
"$work/sweep" -first "$first" -seeds 7000 -smallest 13 -largest 40
"$work/sweep" -first "$first" -seeds 2000 -smallest 41 -largest 70
"$work/sweep" -first "$first" -seeds 1000 -smallest 71 -largest 100
