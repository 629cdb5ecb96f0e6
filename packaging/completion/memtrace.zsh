#compdef memtrace
# Completion of memtrace for zsh. The build fills in the tables from --help.

# TABLES

local separator=${words[(i)--]} table=arguments_$words[2]
if ((CURRENT > 2 && ${subcommands[(I)${(b)words[2]}:*]})); then
    shift words
    ((CURRENT--))
    _arguments -s -S : "${(@P)table}"
elif ((separator < CURRENT)); then
    shift $separator words
    ((CURRENT -= separator))
    _normal
elif ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
    _describe command subcommands
else
    _arguments -s : $arguments_trace
fi
