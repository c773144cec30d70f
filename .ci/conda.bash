# Sourced by the steps that take programs and libraries from conda-forge.
# shellcheck disable=SC2034 # the steps use it
cache=${XDG_CACHE_HOME:-$HOME/.cache}/saccade

# conda_prefix FOLDER ARGUMENT... makes FOLDER with `micromamba create`, unless it was made so already.
conda_prefix() {
  local folder=$1
  shift
  [[ $(cat "$folder/made-with" 2>/dev/null) != "$*" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "This step needs micromamba, to get $*" >&2
    exit 1
  fi
  rm -rf "$folder"
  micromamba create -q -y -p "$folder" -c conda-forge "$@"
  echo "$*" >"$folder/made-with"
}
