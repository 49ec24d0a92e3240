# Hooks for fish. If __tm_base has no directory, the shell cannot see our files.
# Any builtin but a reserved word can be replaced by a function, so those are
# called through `builtin`.
set -gu __tm_base $__tm_base
set -gu __tm_hooks $__tm_hooks
set -gu __tm_nonce $__tm_nonce
set -g __tm_key (string replace -r '.*/' '' -- $__tm_base)
set -g __tm_family fish
test $__tm_key != $__tm_base; or set __tm_family fish-far
set -g __tm_shell $__tm_family.$fish_pid.$__tm_nonce.2
set -g __tm_path $PATH
set -g __tm_n 0
set -g __tm_stopped 0
for __tm_name in id status busy more pwd cwd saved
    set -g __tm_$__tm_name ''
end

# usage: __tm_mark KIND [COMMAND [SUFFIX]]
function __tm_mark
    builtin printf '\033]7770;%s;%s;%s;%s;%s;%s;%s\007%s' $__tm_key $argv[1] $__tm_shell \
        $__tm_n "$argv[2]" $__tm_status $__tm_cwd "$argv[3]" >/dev/tty
end

# Sets __tm_cwd. A name with a control character is escaped as for printf's %b,
# first slash included.
function __tm_locate
    # Once the directory has been renamed, $PWD has its old name.
    set -l real (builtin realpath /proc/self/cwd 2>/dev/null)
    test "$__tm_pwd" != "$PWD $real"; or return 0
    set __tm_pwd "$PWD $real"
    set -l dir $PWD
    set -l named (builtin realpath -- $PWD 2>/dev/null)
    if test "$real" != "$named" -a -d "$real"
        set dir "$real"
    end
    set __tm_cwd $dir
    string match -qr '[\x01-\x1f\x7f]' -- $dir; or return 0
    set __tm_cwd ''
    for part in (string escape --style=url -- $dir | string replace / %2F | string match -ra '%..|[^%]+')
        string match -q '%*' -- $part; and set part (builtin printf '\\\\0%03o' 0x(string sub -s 2 -- $part))
        set __tm_cwd $__tm_cwd$part
    end
end

# Tells launch.sh whether a tracked command is running, and in which directory.
# fish always truncates a file, which is slow, so only a change is written.
function __tm_state
    test $__tm_family = fish -a "$__tm_saved" != "$argv[1] $__tm_cwd"; or return
    set __tm_saved "$argv[1] $__tm_cwd"
    builtin printf '%s\n%s\n' $argv[1] $__tm_cwd >$__tm_base.state
end

function __tm_begin
    set __tm_id $argv[1]
    set __tm_busy $argv[1]
    set __tm_status ''
    __tm_state busy
end

# fish runs handlers in the order of their definition, and this one must be last.
function __tm_hook_preexec
    function __tm_preexec --on-event fish_preexec
        test -n "$__tm_busy"; or __tm_state idle
        __tm_mark start $__tm_busy
    end
end
__tm_hook_preexec

function __tm_postexec --on-event fish_postexec
    set -l code $status
    # fish gives no status to a job that Ctrl-Z stops.
    set -l before $__tm_stopped
    set __tm_stopped 0
    builtin jobs -q; and set __tm_stopped (builtin jobs | string match '*stopped*' | builtin count)
    test $__tm_stopped -le $before; or set code 148
    test -z "$__tm_busy"; or set __tm_status $code
    __tm_mark end
end

# That one must be first, so the user's are defined again.
for __tm_name in (builtin functions --handlers | string replace -rf '^fish_postexec (?!__tm_|__fish_)' '')
    builtin functions --no-details -- $__tm_name | builtin source
end

function __tm_prompt --on-event fish_prompt
    set -l code $status
    test -z "$__tm_busy" -o -n "$__tm_status"; or set __tm_status $code
    set __tm_n (builtin math $__tm_n + 1)
    __tm_locate
    # The suffix ends an escape sequence that the command left open.
    __tm_mark idle $__tm_id \e\\
    set __tm_busy ''
    set -e __tm_text
end

function __tm_read --on-event fish_read
    __tm_mark read
end

function __tm_exit --on-event fish_exit
    set __tm_saved ''
    if test -z "$__tm_busy"
        __tm_state idle
        return
    end
    test -n "$__tm_status"; or return
    set __tm_n (builtin math $__tm_n + 1)
    __tm_locate
    __tm_mark quit $__tm_id
    __tm_state busy
    if test "$__tm_root" = $fish_pid
        set -gx PATH $__tm_path
        exec /bin/sh $__tm_hooks/launch.sh again $__tm_base (status fish-path)
    end
end

# Replaces the line being edited with the command in the request file.
# usage: __tm_take STATUS
function __tm_take
    # Ctrl-C just after a command's end cancels the hooks that would report it.
    if test -n "$__tm_busy"; and test (status current-command) = fish
        test -n "$__tm_status"; or set __tm_status $argv[1]
        __tm_mark woke
        __tm_prompt
    else if test -n "$__tm_busy"
        __tm_mark read # the command's own read got the key
    end
    set -l id
    set -l shell
    set -l line
    begin
        read id shell
        read -z line
    end <$__tm_base.cmd
    test -n "$id" -a "$id" != "$__tm_id" -a "$shell" = $__tm_shell; or return
    builtin commandline -r -- $line
    # fish would not run a line that has an error; eval reports it.
    if not builtin commandline --is-valid 2>/dev/null
        builtin commandline -r -- (string match -r '^ ?' -- $line)[1]'eval '(string escape -- $line)
    end
    __tm_hook_preexec
    __tm_begin $id
    __tm_mark accept $id
    builtin commandline -f execute
end

# Starts a command that was typed. usage: __tm ID TEXT
function __tm
    set -l code $status
    set -g __tm_text (builtin printf %b "$__tm_more$argv[2]" | string collect)
    set __tm_more ''
    __tm_begin $argv[1]
    set __tm_n (builtin math $__tm_n + 1)
    __tm_mark start $argv[1]
    return $code
end

set -l key ctrl-alt-shift-f12
string match -qr '^[23]\.' $version; and set key \e\[24\;8~
for __tm_name in default insert
    builtin bind -M $__tm_name $key 'set -l code $status; builtin functions -q __tm_take; and __tm_take $code'
end
