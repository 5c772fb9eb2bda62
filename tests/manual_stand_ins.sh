# Stands in for the manual's commands that would compile, download or listen on every interface.
# tests/manual.py reads this before each page, and sets SOURCE, DASK_PORT and LOGS.

# The rest of CI runs these for real, so here it is enough to see that it still does.
cargo() {
  case $1 in
    run)
      while [ "$1" != -- ]; do shift; done
      oraclebuild "${@:2}"
      ;;
    *) grep -Eq "^cargo $1( |$)" "$SOURCE/.ci/run" "$SOURCE/.ci/installs" ;;
  esac
}

pip() {
  [ "$1" = install ]
  for package in "${@:2}"; do
    case $package in
      . | *.whl) grep -q '^.ci/try-wheel ' "$SOURCE/.ci/run" ;;
      *) grep -qi "^$package==" "$SOURCE/.ci/requirements.txt" ;;
    esac
  done
}

# On a cluster, each of these has a machine and a terminal of its own.
dask() {
  local options=(--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0) ready='Registered to'
  if [ "$1" = scheduler ]; then
    options+=(--port "$DASK_PORT") ready='Scheduler at'
  fi
  DASK_TEMPORARY_DIRECTORY=$LOGS python -m dask "$@" "${options[@]}" >"$LOGS/$1.log" 2>&1 &
  until grep -qs "$ready" "$LOGS/$1.log"; do
    kill -0 $! || { cat "$LOGS/$1.log"; return 1; }
    sleep 0.5
  done
}
