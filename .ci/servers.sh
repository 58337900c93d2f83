# shellcheck shell=bash
# Throwaway servers on loopback, for the scripts that source this. They go when the script ends.

# Outside the repository, which the user that runs PostgreSQL may be unable to read.
home=$(mktemp -d)
chmod 755 "$home"
bennu_process=

# PostgreSQL refuses to run as root.
as_owner() {
  if [ "$(id -u)" = 0 ]; then
    (cd "$home" && runuser -u nobody -- "$@")
  else
    "$@"
  fi
}

clean_up() {
  if [ -e "$home/data/postmaster.pid" ]; then
    as_owner "$PG_BIN/pg_ctl" stop --silent --pgdata "$home/data" --mode immediate || true
  fi
  if [ -n "$bennu_process" ]; then
    kill "$bennu_process" && wait "$bennu_process" || true
  fi
  rm -rf "$home"
}
trap clean_up EXIT

# Sets PG_BIN, unless it is set, to a folder with PostgreSQL 18's programs.
install_postgres() {
  if [ -z "${PG_BIN:-}" ]; then
    (umask 022 && micromamba create -q -y -p "$home/programs" -c conda-forge postgresql=18)
    export PG_BIN=$home/programs/bin
  fi
}

# Sets `port`.
start_postgres() {
  mkdir "$home/data"
  [ "$(id -u)" != 0 ] || chown nobody "$home/data"
  as_owner "$PG_BIN/initdb" --pgdata "$home/data" --username postgres --auth trust \
    --encoding UTF8 --locale C --no-sync >/dev/null

  # The start fails if the port is taken.
  for _ in 1 2 3 4 5; do
    port=$((20000 + RANDOM % 10000))
    if as_owner "$PG_BIN/pg_ctl" start --silent --pgdata "$home/data" --log "$home/data/log" \
      --options "-p $port -h 127.0.0.1 -k '' -c fsync=off -c timezone=UTC"; then
      return
    fi
  done
  cat "$home/data/log" >&2
  return 1
}

# Runs the given binary, and sets `port`. The server picks one, and names it in a psql command.
start_bennu() {
  : >"$home/bennu.log"
  "$1" serve --data "$home/bennu" --listen 127.0.0.1:0 --memory 512MB >>"$home/bennu.log" 2>&1 &
  bennu_process=$!
  while kill -0 "$bennu_process"; do
    port=$(sed -n 's/.*psql -h 127.0.0.1 -p \([0-9]*\) .*/\1/p' "$home/bennu.log")
    [ -z "$port" ] || return 0
    sleep 0.1
  done
  cat "$home/bennu.log" >&2
  return 1
}
