package policy

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// expandsTwice finds the E and T modifiers, which expand a value as a format.
var expandsTwice = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)#\{(?:.*;)?[ET][;:]`)
})

// padsWidely finds padding to 10,000 columns or more. tmux allocates whatever is asked for.
var padsWidely = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)#\{(?:.*;)?p[^\w:}]{0,2}\d{5}`) })

// loops finds the modifiers that go through other sessions, windows, panes or clients.
var loops = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)#\{(?:.*;)?[SWPLN].*:`) })

// readsPane finds the modifier and the variables that reveal a pane's text.
var readsPane = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)#\{(?:.*;)?C.*:|cursor_character|copy_cursor_`)
})

// CheckFormat refuses a tmux format that could run a command, under any rules,
// or that reads what the rules in force hide.
func (p *Policy) CheckFormat(format string) error {
	limitsTargets := p.rules.AllowedSessions != nil || p.rules.AllowedPanes != nil
	readsBuffer := strings.Contains(format, "buffer_sample") || strings.Contains(format, "buffer_full")
	switch {
	case strings.Contains(format, "#("):
		return deny(DeniedFormat, "#(", "a format may not contain #(...), which runs a command")
	case strings.Contains(format, "#%"):
		// tmux applies strftime first, and some conversions give no text.
		return deny(DeniedFormat, "#%", "a format may not contain #%%, which could become #(...) and run a command")
	case expandsTwice().MatchString(format):
		return deny(DeniedFormat, "#{E:", "a format may not use the E or T modifier, since the value that it expands "+
			"could hold #(...) and run a command; use #{name} for the value itself")
	case padsWidely().MatchString(format):
		return deny(DeniedFormat, "#{p", "a format may pad to at most 9999 columns")
	case limitsTargets && loops().MatchString(format):
		return deny(DeniedFormat, "#{S:", "a format may not use the S, W, P, L or N modifier, "+
			"which reaches beyond the allowed sessions and panes; ask about one target at a time")
	case p.ruleAgainst(Tool{}, Capture) != "" && readsPane().MatchString(format):
		return deny(DeniedFormat, "#{C:", "this format does the work of %s, which is not allowed", Capture)
	case p.ruleAgainst(Tool{}, BufferRead) != "" && readsBuffer:
		return deny(DeniedFormat, "buffer_sample", "this format does the work of @buffer-read, which is not allowed")
	}
	return nil
}

// shellOptions name a program for tmux to start, or decide its environment.
var shellOptions = []string{
	"copy-command", "default-command", "default-shell", "editor", "history-file", "lock-command", "update-environment",
}

// tmuxOptions hold tmux commands, or turn the terminal's output or keys into them.
// All hooks are here but the after-* family.
var tmuxOptions = []string{
	"command-alias", "default-client-command", "terminal-overrides", "user-keys",
	"alert-activity", "alert-bell", "alert-silence", "command-error",
	"client-active", "client-attached", "client-dark-theme", "client-detached", "client-focus-in",
	"client-focus-out", "client-light-theme", "client-resized", "client-session-changed",
	"pane-died", "pane-exited", "pane-focus-in", "pane-focus-out", "pane-mode-changed",
	"pane-set-clipboard", "pane-title-changed",
	"session-closed", "session-created", "session-renamed", "session-window-changed",
	"window-layout-changed", "window-linked", "window-pane-changed", "window-renamed",
	"window-resized", "window-unlinked",
}

// operationOptions have the effect of an operation in another group.
var operationOptions = []struct {
	name  string
	group Group
}{
	{"destroy-unattached", Kill},
	{"exit-unattached", Kill},
	{"synchronize-panes", Move},
	{"automatic-rename-format", Rename},
}

// CheckOption refuses to set a tmux option or hook that would bypass the rules.
func (p *Policy) CheckOption(name, value string) error {
	if strings.Contains(name, "#") {
		return deny(DeniedOption, name, "option name %q contains '#', which tmux would expand as a format", name)
	}
	if strings.HasPrefix(name, "@") && !p.restricted {
		return nil // Only text, unless the user's own configuration expands it.
	}
	if err := p.CheckFormat(value); err != nil {
		return err
	}
	// tmux takes any unambiguous prefix of an option's name, and an index after it.
	given, _, _ := strings.Cut(name, "[")
	couldMean := func(option string) bool { return strings.HasPrefix(option, given) }
	isHook := strings.HasPrefix(given, "after-") || slices.ContainsFunc(tmuxOptions, couldMean)
	bypassesRules := p.restricted && isHook || p.guardsCommands && slices.ContainsFunc(shellOptions, couldMean)
	if bypassesRules {
		return deny(DeniedOption, name, "option '%s' can make tmux run a command, which would bypass the policy", name)
	}
	for _, option := range operationOptions {
		if !couldMean(option.name) {
			continue
		}
		outsideProfile := option.group == Kill && p.rules.Profile != ProfileFull
		if p.ruleAgainst(Tool{}, option.group) != "" || outsideProfile {
			return deny(DeniedOption, name, "option '%s' does the work of %s, which is not allowed", name, option.group)
		}
	}
	return nil
}

// CheckEnv refuses a variable, for a new pane or in tmux's environment, that
// would run a command or load code while commands are restricted.
func (p *Policy) CheckEnv(name string) error {
	bypassesRules := p.guardsCommands && (runsCode(name) || slices.Contains(locatesCode, name))
	if bypassesRules {
		return deny(DeniedEnv, name,
			"variable '%s' can run a command or load code, which would bypass the policy", name)
	}
	return nil
}

// locatesCode lists the variables that say where a new shell finds its programs
// and start-up files. The command filter allows them, since ordinary commands set them.
var locatesCode = []string{"PATH", "HOME", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_HOME", "XDG_DATA_DIRS"}

var codeVariables = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:` +
		// Shells.
		`ENV|BASH_ENV|BASH_FUNC_.*|BASH_ALIASES|BASH_CMDS|BASHOPTS|SHELLOPTS|SHELL|ZDOTDIR|FPATH|fpath|INPUTRC|` +
		`R?PS[0-4]|[RS]?PROMPT[2-4]?|prompt|PROMPT_COMMAND|MAILPATH|(?:READ)?NULLCMD|histchars|` +
		`aliases|commands|functions|.*_functions|fish_function_path|` +
		// Loaders and interpreters.
		`LD_.*|DYLD_.*|GCONV_PATH|PYTHONSTARTUP|NODE_OPTIONS|PERL5OPT|RUBYOPT|JAVA_TOOL_OPTIONS|` +
		// Programs that other programs start.
		`.*PAGER|.*EDITOR|FCEDIT|VISUAL|BROWSER|.*_ASKPASS|LESSOPEN|LESSCLOSE|` +
		`GIT_SSH|GIT_.*_COMMAND|GIT_EXTERNAL_DIFF|GIT_EXEC_PATH|GIT_CONFIG.*` +
		`)$`)
})

// runsCode reports whether a shell or a common tool runs or loads what the variable holds.
func runsCode(name string) bool { return codeVariables().MatchString(name) }
