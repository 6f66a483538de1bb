# What .ci/run and .ci/scheduled share. They source it from the repository's root.

export PATH=$PWD/.venv/bin:$PATH

timings=$(mktemp)
print_timings() {
  printf '\n%8s %8s\n' "Wall s" "CPU s"
  while read -r wall user system name; do
    printf '%8d %8d  %s\n' "$wall" $((user + system)) "$name"
  done <"$timings"
  printf '%8d %8s  in all\n' "$SECONDS" ""
  rm "$timings"
}
trap print_timings EXIT

# step NAME COMMAND...: runs the command and keeps its times. A failure ends the run.
step() {
  local TIMEFORMAT="%0R %0U %0S $1"
  printf '\n== %s, at %d s\n' "$1" "$SECONDS"
  { time "${@:2}" 2>&3 3>&-; } 3>&2 2>>"$timings"
}

install_packages() {
  local sudo packages=(
    binutils chromium clang-19 clang-tools-19 cmake debian-archive-keyring elfutils g++ git
    gcc-mingw-w64-x86-64-win32 git-lfs lld-19 llvm-19 pkgconf sqlite3 wine wine64 wine64-preloader zstd
  )
  dpkg --status "${packages[@]}" >/dev/null 2>&1 && return
  sudo=$([ "$(id -u)" -eq 0 ] || echo sudo)
  $sudo apt-get update -qq
  DEBIAN_FRONTEND=noninteractive $sudo apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
}

# Whole files go to one worker, so that a module's fixtures are made once.
python_tests() {
  pytest -m "$1" --numprocesses 2 --dist loadfile --durations 5
}
