#!/usr/bin/env bash
# The project's one entry point. Each command first installs whatever it needs and the machine lacks.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=.ci/env
. .ci/env
venv=$RAFTHOUSE_CACHE/venv

usage() {
  cat <<'TEXT'
usage: ./x COMMAND [ARGUMENTS]

  demo     build, then run three nodes with sample rows until Ctrl-C
  test     run every test, Rust and Python
  pytest   run only the Python tests; takes pytest's arguments
  simulate run the seeded simulation; SEEDS=7 or SEEDS=0..2000 chooses the seeds
  record   record the expected output of SQL scripts from real ClickHouse
  lint     check formatting, lints and types
  chaos    test a real cluster under faults; see ./x chaos --help
  bench    measure a release build beside ZooKeeper and ClickHouse; see ./x bench --help
TEXT
}

fail() {
  echo "x: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
  has apt-get || fail "this machine lacks what Debian calls: ${*:2}. Install the equivalent, then run this again."
  ((EUID == 0)) || has sudo || fail "as root, run: apt-get $*"
  echo "x: apt-get $*" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends "$@"
}

has_libclang() {
  local folder
  for folder in "${LIBCLANG_PATH:-/usr/lib64}" /usr/lib /usr/lib/llvm-*/lib /Library/Developer/CommandLineTools/usr/lib; do
    if compgen -G "$folder/libclang.*" >/dev/null; then return 0; fi
  done
  return 1
}

set_up_rust() {
  has cargo || fail "Rust is needed: https://rustup.rs"
  local missing=()
  has c++ || missing+=(g++)
  has_libclang || missing+=(libclang-dev)
  ((${#missing[@]} == 0)) || apt_get install "${missing[@]}"

  if [[ -z ${ROCKSDB_LIB_DIR:-} ]] && has micromamba; then
    # The version that the rocksdb crate bundles.
    micromamba create --yes --quiet --prefix "$RAFTHOUSE_CACHE/rocksdb" --override-channels -c conda-forge rocksdb=11.8.1
    . .ci/env
  fi
}

# Takes a folder and the requirements that it must hold.
set_up_venv() {
  cmp -s "$2" "$1/requirements.txt" && return
  python3 -c 'import ensurepip' 2>/dev/null || apt_get install python3-venv
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "python3 must be 3.11 or later"
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
  cp "$2" "$1/requirements.txt"
}

set_up_python() { set_up_venv "$venv" tests/requirements.txt; }

# Installing the ClickHouse server's package would start a system service, and the client's would replace a newer
# client. So only their libraries are installed, and they are unpacked into the cache. Takes a package and its program.
unpack_clickhouse() {
  local folder=$RAFTHOUSE_CACHE/clickhouse
  [[ -x $folder/$2 ]] && return
  apt_get install clickhouse-common
  mkdir -p "$folder"
  (cd "$folder" && apt-get -qq download "$1" && dpkg-deb --extract "$1"_*.deb .)
}

# Debian's `zookeeper` has no service; that is in `zookeeperd`.
set_up_peers() {
  [[ -e /usr/share/java/zookeeper.jar ]] || apt_get install zookeeper
  unpack_clickhouse clickhouse-server usr/sbin/clickhouse-server
}

has_node() { has npm && has node && node -e 'process.exit(Number(parseInt(process.versions.node) < 20))'; }

# The tests find Node, through a link, and its packages in one folder of the cache.
set_up_node() {
  local folder=$RAFTHOUSE_CACHE/node PATH=$RAFTHOUSE_CACHE/nodejs/bin:$PATH
  [[ -x $folder/node ]] && cmp -s tests/clients/node/package-lock.json "$folder/package-lock.json" && return
  if ! has_node && has micromamba; then
    micromamba create --yes --quiet --prefix "$RAFTHOUSE_CACHE/nodejs" --override-channels -c conda-forge nodejs=22
    hash -r
  fi
  has_node || apt_get install nodejs npm
  has_node || fail "Node must be 20 or later: https://nodejs.org"
  rm -rf "$folder"
  mkdir -p "$folder"
  cp tests/clients/node/package.json tests/clients/node/package-lock.json "$folder"
  (cd "$folder" && npm ci --loglevel error --ignore-scripts --no-audit --no-fund --no-update-notifier)
  ln -s "$(command -v node)" "$folder/node"
}

# What tests/clients drives, besides the Python packages and the Rust crate.
set_up_sql_clients() {
  unpack_clickhouse clickhouse-client usr/bin/clickhouse-client
  set_up_node
  set_up_venv "$RAFTHOUSE_CACHE/dbt" tests/clients/dbt/requirements.txt
}

# The ZooKeeper clients that tests/keeper drives, and the compilers for its Java and C programs.
set_up_clients() {
  local missing=()
  has javac || missing+=(default-jdk-headless)
  has cc || missing+=(gcc libc6-dev)
  [[ -e /usr/share/java/curator-recipes.jar ]] || missing+=(libcurator-recipes-java)
  [[ -e /usr/include/zookeeper/zookeeper.h ]] || missing+=(libzookeeper-mt-dev)
  ((${#missing[@]} == 0)) || apt_get install "${missing[@]}"
}

set_up_clock_faults() {
  compgen -G '/usr/lib/*/faketime' >/dev/null || compgen -G '/usr/lib*/faketime' >/dev/null || apt_get install libfaketime
}

# Every cargo command names the whole workspace, so that dependencies are built with one set of features.
build() {
  set_up_rust
  cargo build --workspace --locked "$@"
}

# The simulation has flags and features of its own, so it has a profile, and thus a folder, of its own too.
cargo_for_simulation() {
  RUSTFLAGS="${RUSTFLAGS:-} --cfg simulation --cfg tokio_unstable" \
    cargo "$1" --package rafthouse-simulation --profile simulation --locked "${@:2}"
}

command=${1:-help}
shift || true
case $command in
demo)
  build
  exec "$CARGO_TARGET_DIR/debug/rafthouse" demo "$@"
  ;;
test)
  (($# == 0)) || fail "test takes no arguments; ./x pytest does"
  set_up_rust
  cargo test --workspace --locked
  ./x simulate
  # Many tests wait for timeouts, so more run at once than there are cores. A file's tests share their servers.
  ./x pytest --numprocesses 4 --dist loadfile --ignore tests/chaos --ignore tests/blackbox/test_endurance.py
  # These take both cores by themselves, and judge whether a cluster keeps serving.
  exec ./x pytest tests/chaos tests/blackbox/test_endurance.py
  ;;
pytest)
  set_up_python
  set_up_peers
  set_up_clients
  set_up_sql_clients
  set_up_clock_faults
  build
  exec "$venv/bin/python" -m pytest "$@"
  ;;
simulate)
  set_up_rust
  # Its files are never really synced, and are quickest in memory.
  if [[ -w /dev/shm ]]; then export TMPDIR=/dev/shm; fi
  cargo_for_simulation test -- --nocapture --test-threads 1 "$@"
  ;;
record)
  set_up_python
  exec "$venv/bin/python" -m tests.sql.record "$@"
  ;;
lint)
  set_up_python
  set_up_rust
  cargo fmt --all --check
  cargo clippy --workspace --locked --all-targets -- -D warnings
  cargo_for_simulation clippy --all-targets -- -D warnings
  "$venv/bin/ruff" check
  "$venv/bin/ruff" format --check
  "$venv/bin/mypy"
  ;;
chaos)
  set_up_clock_faults
  [[ $* != *zookeeper* ]] || set_up_peers
  build
  exec "$CARGO_TARGET_DIR/debug/rafthouse-chaos" "$@"
  ;;
bench)
  set_up_python
  if [[ ${1:-} != --help ]]; then
    set_up_peers
    unpack_clickhouse clickhouse-client usr/bin/clickhouse-client
    build --release
  fi
  exec "$venv/bin/python" -m tests.bench "$@"
  ;;
help | -h | --help) usage ;;
*)
  usage >&2
  exit 2
  ;;
esac
