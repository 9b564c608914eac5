#!/usr/bin/env bash
# Installed as bin/roomears-service. Runs `roomears ARGUMENT...` with more arguments from the file SETTINGS.
# Each line there is one argument, taken as it is, so that a name never needs quoting.
set -euo pipefail

if [[ $# -lt 2 || ! -f $1 || ! -r $1 ]]; then
  echo "usage: $0 SETTINGS ARGUMENT...; ${1:-SETTINGS} must be a file that this user can read" >&2
  exit 2
fi
mapfile -t settings < <(sed -E 's/^\s+|\s+$//g; /^(#|$)/d' -- "$1")
shift
folder=$(dirname "$(dirname "$(realpath "$0")")")

# numba loads only from a cache that it can write. With a copy in the service's private /tmp, the install stays
# read-only, and no service can leave code behind for another to run.
scratch=$(mktemp -d)
cp -R "$folder/share/roomears-kernels" "$scratch/kernels"
export NUMBA_CACHE_DIR=$scratch/kernels MPLCONFIGDIR=$scratch/matplotlib

# What a service prints is a log, which must not hold the console's token. So it has a console only with a token set.
export ROOMEARS_CONSOLE_HIDE_TOKEN=1
if [[ $1 == coordinator && -z ${ROOMEARS_CONSOLE_TOKEN:-} ]]; then set -- "$@" --no-console; fi

exec "$folder/bin/roomears" "$@" "${settings[@]}"
