# Hooks for fish. With no directory in __tm_base it cannot see our files.
set -gu __tm_base $__tm_base
set -gu __tm_hooks $__tm_hooks
set -gu __tm_nonce $__tm_nonce
set -g __tm_key (string replace -r '.*/' '' -- $__tm_base)
set -g __tm_family fish
test $__tm_key != $__tm_base; or set __tm_family fish-far
set -g __tm_n 0
set -g __tm_stopped 0
set -g __tm_id ''
set -g __tm_status ''
set -g __tm_busy ''

function __tm_mark
    builtin printf '\033]7770;%s;%s;%s.%s.%s;%s;%s;%s;%s\007%s' $__tm_key $argv[1] $__tm_family $fish_pid $__tm_nonce \
        $__tm_n "$argv[2]" $__tm_status "$PWD" "$argv[3]" >/dev/tty
end

# Tells launch.sh whether an exit now would be a tracked command's doing.
# fish can only truncate a file, which is slow, so it writes only a change.
function __tm_state
    test $__tm_family = fish -a "$__tm_told" != "$argv[1] $PWD"; or return
    set -g __tm_told "$argv[1] $PWD"
    builtin printf '%s\n%s\n' $argv[1] $PWD >$__tm_base.state
end

function __tm_begin
    set __tm_id $argv[1]
    set __tm_busy $argv[1]
    set __tm_status ''
    __tm_state busy
end

function __tm_preexec --on-event fish_preexec
    test -n "$__tm_busy"; or __tm_state idle
    __tm_mark start $__tm_busy
end

function __tm_postexec --on-event fish_postexec
    set -l code $status
    # fish gives no status to a job that Ctrl-Z stops.
    set -l before $__tm_stopped
    set -g __tm_stopped 0
    jobs -q; and set __tm_stopped (jobs | string match '*stopped*' | count)
    test $__tm_stopped -le $before; or set code 148
    test -z "$__tm_busy"; or set __tm_status $code
    __tm_mark end
end

function __tm_prompt --on-event fish_prompt
    set -l code $status
    test -z "$__tm_busy" -o -n "$__tm_status"; or set __tm_status $code
    set __tm_n (math $__tm_n + 1)
    __tm_mark idle $__tm_id \e\\
    set __tm_busy ''
end

function __tm_exit --on-event fish_exit
    set -g __tm_told
    if test -z "$__tm_busy"
        __tm_state idle
        return
    end
    test -n "$__tm_status"; or return
    __tm_state busy
    set __tm_n (math $__tm_n + 1)
    __tm_mark quit $__tm_id
    if test "$__tm_root" = $fish_pid
        exec /bin/sh $__tm_hooks/launch.sh again $__tm_base (status fish-path)
    end
end

# Replaces the line being edited with the command that waits in the file.
function __tm_take
    set -l code $status
    # Ctrl-C just after a command's end cancels the hooks that would report it.
    if test -n "$__tm_busy"; and test (status current-command) = fish
        test -n "$__tm_status"; or set __tm_status $code
        __tm_mark woke
        __tm_prompt
    else if test -n "$__tm_busy"
        __tm_mark more # the command's own read has the key
    end
    set -l id
    set -l line
    begin
        read id
        read -z line
    end <$__tm_base.cmd
    test -n "$id" -a "$id" != "$__tm_id"; or return
    commandline -r -- $line
    # fish would not run a line that has an error; eval reports it.
    if not commandline --is-valid 2>/dev/null
        commandline -r -- (string match -r '^ ?' -- $line)[1]'eval '(string escape -- $line)
    end
    __tm_begin $id
    __tm_mark accept $id
    commandline -f execute
end

# Starts a command that was typed: __tm ID TEXT.
function __tm
    set -l code $status
    set -g __tm_text (builtin printf %b "$__tm_more$argv[2]" | string collect)
    set -g __tm_more ''
    __tm_begin $argv[1]
    set __tm_n (math $__tm_n + 1)
    __tm_mark start $argv[1]
    return $code
end

set -g __tm_more ''
set -l key ctrl-alt-shift-f12
string match -qr '^[23]\.' $version; and set key \e\[24\;8~
bind -M default $key __tm_take
bind -M insert $key __tm_take
