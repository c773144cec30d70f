# Bash completion for saccade. Commands and flags come from the program's own --help.
# shellcheck shell=bash

_saccade() {
  local word=${COMP_WORDS[COMP_CWORD]} choices help each command=("${COMP_WORDS[0]}")
  case ${COMP_WORDS[COMP_CWORD - 1]} in
    --precision) choices="auto fp32 fp16 int8" ;;
    --backend) choices="auto tensor-core dp4a cuda cudnn cpu reference" ;;
    --channels) choices="rgb bgr" ;;
    --resize) choices="stretch letterbox top-left" ;;
    *)
      for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $each != -* && (${#command[@]} -eq 1 || ${command[-1]} == models) ]]; then command+=("$each"); fi
      done
      help=$("${command[@]}" --help 2>/dev/null)
      if [[ $word == -* ]]; then
        choices=$(grep -E '^ +-' <<<"$help" | grep -oE -e '--[a-z][a-z-]*')
      else
        choices=$(sed -nE '/^Subcommands:/I,$ s/^  ([a-z]+) .*/\1/p' <<<"$help")
      fi
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _saccade saccade
