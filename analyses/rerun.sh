#!/usr/bin/env bash
# Runs each command in the tables of README.md, but for the one that changes the defaults.
# Usage: analyses/rerun.sh DATA TOOLS
set -euo pipefail
DATA=$(cd "$1" && pwd) TOOLS=$(cd "$2" && pwd)
export DATA TOOLS
cd "$(dirname "$0")/.."

commands() { grep '^|' analyses/README.md | grep -o 'python -m analyses[^`]*' | sed -E 's/DATA|TOOLS/"$&"/g'; }
run() { tr '\n' '\0' | xargs -0 -n 1 -P "$1" bash -xc; }

rm -rf analyses/cells # a cell outlives changes to the code
commands | grep -v -e learn_priors -e speed | run 2
commands | grep speed | run 1
