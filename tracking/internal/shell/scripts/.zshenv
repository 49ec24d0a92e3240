# ZDOTDIR points here for a zsh that we start. Read the user's file, then point
# it here once more so that our .zshrc is read too.
typeset +x __tm_base __tm_hooks __tm_nonce __tm_zdotdir
if [[ -n $__tm_zdotdir ]]; then ZDOTDIR=$__tm_zdotdir; else unset ZDOTDIR; fi
[[ ! -f ${ZDOTDIR:-$HOME}/.zshenv ]] || source "${ZDOTDIR:-$HOME}/.zshenv"
__tm_zdotdir=${ZDOTDIR-} ZDOTDIR=$__tm_hooks
# Ubuntu's own zshrc would leave its completion cache here.
[[ -f ${__tm_zdotdir:-$HOME}/.zshrc ]] || skip_global_compinit=1
