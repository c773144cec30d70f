# Sourced by the scripts that build. Where the system's compiler or CMake is too old, as on JetPack 4, it gets ones
# that will do and puts them in the environment; or else it stops, with the commands to run.

tools_packages=$(dirname "${BASH_SOURCE[0]}")/packages

is_at_least() { [[ $(printf '%s\n' "$1" "$2" | sort -V | head -n 1) == "$2" ]]; }

stop_with() {
  printf '%s\n' "$@" >&2
  exit 1
}

use_gcc_8() {
  local version
  if [[ -n ${CXX:-} ]] || ! version=$(g++ -dumpversion 2>/dev/null) || is_at_least "$version" 8; then return; fi
  if ! command -v g++-8 >/dev/null; then "$tools_packages" gcc-8 || true; fi
  if ! command -v g++-8 >/dev/null; then
    stop_with "saccade needs GCC 8 or later, and this system's is $version. Run these, and then try again:" "" \
      "  sudo add-apt-repository universe" "  sudo apt-get install g++-8"
  fi
  export CC=gcc-8 CXX=g++-8
}

# Kitware's own build, in the user's cache folder. It needs no root, and leaves the system's CMake alone.
use_new_cmake() {
  local version release=3.27.9 sha256=
  version=$(cmake --version 2>/dev/null | sed -n 's/^cmake version //p') || true
  if is_at_least "${version:-0}" 3.16; then return; fi
  case $(uname -m) in
    aarch64) sha256=11bf3d30697df465cdf43664a9473a586f010c528376a966fd310a3a22082461 ;;
    x86_64) sha256=72b01478eeb312bf1a0136208957784fe55a7b587f8d9f9142a7fc9b0b9e9a28 ;;
  esac

  local name folder problem="saccade needs CMake 3.16 or later, and this system has ${version:-none}"
  name=cmake-$release-linux-$(uname -m)
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/saccade/$name
  local archive=$folder.tar.gz url=https://github.com/Kitware/CMake/releases/download/v$release/$name.tar.gz
  if [[ -z $sha256 ]]; then stop_with "$problem. Put a newer one first on the PATH."; fi

  if [[ ! -d $folder ]]; then
    mkdir -p "$folder.part"
    if [[ ! -f $archive ]]; then
      echo "$problem: downloading $release" >&2
      if ! command -v curl >/dev/null; then "$tools_packages" download || true; fi
      if ! curl --fail --location --silent --show-error --connect-timeout 20 --speed-time 60 -o "$archive.part" "$url"; then
        stop_with "The download failed. Run this when the network is back, or copy the file there from another machine." \
          "Then try again." "" "  curl --fail --location -o $(printf %q "$archive") $url"
      fi
      mv "$archive.part" "$archive"
    fi
    if ! sha256sum --check --status <<<"$sha256  $archive"; then
      stop_with "$archive is not Kitware's file: its SHA-256 should be $sha256. Run this, and then try again:" "" \
        "  rm $(printf %q "$archive")"
    fi
    tar --extract --strip-components=1 --no-same-owner --file="$archive" --directory="$folder.part"
    mv "$folder.part" "$folder"
    rm "$archive"
  fi
  export PATH=$folder/bin:$PATH
}

use_gcc_8
use_new_cmake
