# Read as $ENV by a POSIX shell that we start.
__tm_launched=$__tm_base __tm_directory=$__tm_hooks
unset __tm_base __tm_hooks __tm_nonce ENV
if [ -n "$__tm_env" ]; then
	export ENV="$__tm_env"
	[ ! -f "$ENV" ] || . "$ENV"
fi
__tm_base=$__tm_launched __tm_hooks=$__tm_directory __tm_nonce=0
\unset __tm_launched __tm_directory __tm_env
\. "$__tm_hooks/hooks.sh"
