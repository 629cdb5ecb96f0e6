# Completion of memtrace for bash-completion. The build fills in the tables from --help.
# shellcheck shell=bash disable=SC2034

# TABLES

_memtrace_offer() {
    mapfile -t COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "${cur#"${2-}"}")
}

# Fails unless option $2 of command $1 takes a value.
_memtrace_complete_value() {
    local kind choices
    read -r kind choices < <(_memtrace_value "$1" "$2") || return
    case $kind in
    file) _filedir ;;
    folder) _filedir -d ;;
    user) _memtrace_offer "$(compgen -u)" "${cur%"${cur##*,}"}" ;;
    pid) _memtrace_offer "$(command ps ax -o pid=)" "${cur%"${cur##*,}"}" ;;
    list) _memtrace_offer "$choices" "${cur%"${cur##*,}"}" ;;
    choice) _memtrace_offer "$choices" ;;
    esac
    return 0
}

_memtrace() {
    local cur prev words cword split command='' i
    _init_completion -s || return
    if ((cword > 1)) && [[ " $(_memtrace_commands) " == *" ${words[1]} "* ]]; then
        command=${words[1]}
    fi
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ -z $command && ${COMP_WORDS[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done

    _memtrace_complete_value "$command" "$prev" && return
    if [[ $cur != -* ]] && ((cword == 1)); then
        _memtrace_offer "$(_memtrace_commands)"
    elif [[ $cur == -* ]] || ! _memtrace_complete_value "$command" operand; then
        _memtrace_offer "$(_memtrace_options "$command")"
    fi
}

complete -F _memtrace memtrace
