# shellcheck shell=bash
# Sourced by each script in this folder: strict mode, the repository's root, and messages.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Where rustup puts cargo, for a shell that was opened before it did.
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
linters=${XDG_CACHE_HOME:-$HOME/.cache}/vornik-linters
PATH=$linters/bin:$PATH
# The tests' speech models, and the Python libraries that fetch them.
# shellcheck disable=SC2034
speech_cache=${XDG_CACHE_HOME:-$HOME/.cache}/vornik/speech

say() { echo "==> $*" >&2; }

fail() {
    echo "checks/${0##*/}: $*" >&2
    exit 1
}

usage() {
    echo "usage: $*" >&2
    exit 2
}
