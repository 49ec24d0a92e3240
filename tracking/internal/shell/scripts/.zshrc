if [[ -n $__tm_zdotdir ]]; then ZDOTDIR=$__tm_zdotdir; else unset ZDOTDIR; fi
unset __tm_zdotdir
# The system's zshrc on macOS derives this from ZDOTDIR.
[[ ${HISTFILE-} != "$__tm_hooks"/* ]] || HISTFILE=${ZDOTDIR:-$HOME}/${HISTFILE##*/}
[[ ! -f ${ZDOTDIR:-$HOME}/.zshrc ]] || source "${ZDOTDIR:-$HOME}/.zshrc"
\builtin source "$__tm_hooks/hooks.zsh"
