# Read in place of ~/.bashrc by a bash that we start.
export -n __tm_base __tm_hooks __tm_nonce
if [ -f ~/.bashrc ]; then
	. ~/.bashrc
elif [ -f ~/.bash_profile ]; then
	. ~/.bash_profile
fi
\builtin . "$__tm_hooks/hooks.bash"
