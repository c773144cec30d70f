# Bash completion for saccade. Commands, flags and their choices come from the program's own --help.
# shellcheck shell=bash

_saccade() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local choices help each command=("${COMP_WORDS[0]}")
  for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ $each != -* && (${#command[@]} -eq 1 || ${command[-1]} == models) ]]; then command+=("$each"); fi
  done
  help=$("${command[@]}" --help 2>/dev/null)
  if [[ $previous == --* && $help =~ " $previous {"([a-z0-9,-]+) ]]; then
    choices=${BASH_REMATCH[1]//,/ }
  elif [[ $word == -* ]]; then
    choices=$(grep -E '^ +-' <<<"$help" | grep -oE -e '--[a-z][a-z-]*')
  else
    choices=$(sed -nE '/^Subcommands:/I,$ s/^  ([a-z]+) .*/\1/p' <<<"$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _saccade saccade
