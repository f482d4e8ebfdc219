#!/usr/bin/env bash
# Measures every workload, service and published program, and rewrites the figures of
# docs/performance.md and its plot. It needs an idle machine for half an hour, after the builds.
#
#     bench-suite/performance.sh [FOLDER for the results]
set -euo pipefail
cd "$(dirname "$0")/.."
results=${1:-target/performance}
mkdir -p "$results"

cargo build --quiet --release
export BENCH_SUITE=${CARGO_TARGET_DIR:-$PWD/target}/release/bench-suite
published=(sws-gzip sws-plain miniserve rumqttd)
services=(services -w heavy,background,pooled,quiet)

"$BENCH_SUITE" "${services[@]}" --build-only
for row in "${published[@]}"; do
    bench-suite/published.sh "$row" --build-only
done
# The kernel would otherwise write the builds out during the first rows, and stall them.
sync

measure() {
    local name=$1
    shift
    # A row that fails is named, and the rest are kept.
    "$@" --json "$results/$name.json" >"$results/$name.txt" || [ -s "$results/$name.json" ]
}
# Many short rounds: a short one is more often clear of stalls, and its pair sees the same machine.
# The warm-up lets each of eight connections make a few 8 ms requests, by which they are told apart.
services+=(--no-build -s bridge-multi,tokio-multi --warm-up 0.4)
measure 1-http1 "$BENCH_SUITE" "${services[@]}" -r 7 -d 0.5
measure 2-http2 "$BENCH_SUITE" "${services[@]}" -r 5 -d 0.5 --http 2
measure 3-two-workers "$BENCH_SUITE" "${services[@]}" -r 3 -d 0.5 --workers 2
for index in "${!published[@]}"; do
    measure "4-$index" bench-suite/published.sh "${published[index]}" --no-build -r 5 -d 0.6
done
flavours=(-s bridge-current,bridge-multi,tokio-current,tokio-multi)
measure 5-latency "$BENCH_SUITE" -w latency,risks -n large -r 5 -d 0.3 "${flavours[@]}"
# One round trip on 10,000 connections takes longer than the other rows' rounds.
measure 6-echo "$BENCH_SUITE" -w echo -r 5 -d 0.5 "${flavours[@]}"
measure 6-throughput "$BENCH_SUITE" -w round-trip-busy,pipeline,pipeline-batched,bulk,udp,churn,http1,http2 \
    -r 13 -d 0.1 "${flavours[@]}"
measure 7-tasks "$BENCH_SUITE" -w tasks,two-workers,timers -r 13 -d 0.05 --warm-up 0.02 "${flavours[@]}"
measure 8-footprint "$BENCH_SUITE" -w footprint -n small -r 1 -d 0.35 "${flavours[@]}"
# Go's figures go into the page's prose.
"$BENCH_SUITE" services -w pooled --no-build -s go,tokio-multi -r 3 -d 0.5 >"$results/go.txt"

"$BENCH_SUITE" report "$results"/5-latency.json -w busy-direct --svg docs/latency.svg >/dev/null
"$BENCH_SUITE" report "$results"/*.json --page docs/performance.md >/dev/null
