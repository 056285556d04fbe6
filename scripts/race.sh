#!/usr/bin/env bash
# Runs tests under the race detector, which needs a C compiler. With no packages it runs all, in about ten minutes.
# Usage: scripts/race.sh [PACKAGE...]
set -euo pipefail
cd "$(dirname "$0")/.."

# One package at a time, since several networks under the race detector would starve each other.
CGO_ENABLED=1 go test -race -p 1 "${@:-./...}"
