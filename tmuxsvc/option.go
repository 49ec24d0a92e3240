package tmuxsvc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Level is a level of tmux's hierarchy.
type Level string

// The levels, outermost first.
const (
	ServerLevel  Level = "server"
	SessionLevel Level = "session"
	WindowLevel  Level = "window"
	PaneLevel    Level = "pane"
)

// Scope says whose options or hooks are meant.
type Scope struct {
	// Level, if empty, is what an option's name implies, and otherwise the session.
	Level Level
	// Global means the defaults for that level.
	Global bool
}

func (sc Scope) command(name string, pane Pane) command {
	cmd := command{name}
	switch sc.Level {
	case ServerLevel:
		return append(cmd, "-s")
	case WindowLevel:
		cmd = append(cmd, "-w")
	case PaneLevel:
		if sc.Global {
			return append(cmd, "-wg") // panes inherit the windows' defaults
		}
		cmd = append(cmd, "-p")
	}
	if sc.Global {
		return append(cmd, "-g")
	}
	return append(cmd, "-t", pane.arg())
}

// Option is an option or a hook, or one item of one that is an array.
type Option struct {
	Name string
	// Index is the item's position in its array, or -1.
	Index int
	// Quoted is Value as tmux shows it.
	Value, Quoted string
	// Inherited says that the value is set at an outer level.
	Inherited bool
}

// Options lists the options set in a scope, or only the one that is named.
// With inherited, it includes those that the scope inherits.
func (s *Server) Options(ctx context.Context, pane Pane, scope Scope, name string, inherited bool) ([]Option, error) {
	cmd := scope.command("show-options", pane)
	if inherited {
		cmd = append(cmd, "-A")
	}
	options, err := s.show(ctx, cmd, name)
	refusal, ok := errors.AsType[*Error](err)
	if ok && strings.HasPrefix(name, "@") && refusal.startsWith("invalid option", "unknown option") {
		return nil, nil // an unset user option is not an error
	}
	for i := range options {
		options[i].Value, options[i].Quoted = unquote(options[i].Value), options[i].Value
	}
	return slices.DeleteFunc(options, func(o Option) bool { return strings.HasPrefix(o.Name, ownOptions) }), err
}

// Hooks lists the hooks set in a scope, or only the one that is named. The
// server's are the global hooks of sessions and of windows.
func (s *Server) Hooks(ctx context.Context, pane Pane, scope Scope, name string) ([]Option, error) {
	if scope.Level == ServerLevel {
		hooks, err := s.Hooks(ctx, pane, Scope{SessionLevel, true}, name)
		if err != nil || name != "" {
			return hooks, err
		}
		more, err := s.Hooks(ctx, pane, Scope{WindowLevel, true}, name)
		return append(hooks, more...), err
	}
	if scope.Level == WindowLevel || scope.Level == PaneLevel {
		version, err := s.Version(ctx)
		if err != nil || !version.atLeast(3, 2) {
			return nil, err // only sessions have hooks
		}
	}
	hooks, err := s.show(ctx, scope.command("show-hooks", pane), name)
	return slices.DeleteFunc(hooks, func(o Option) bool { return o.Value == "" || strings.HasPrefix(o.Name, "@") }), err
}

func (s *Server) show(ctx context.Context, cmd command, name string) ([]Option, error) {
	if name != "" {
		if err := checkOptionName(name); err != nil {
			return nil, err
		}
		cmd = append(cmd, "--", name)
	}
	texts, err := s.query(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return parseOptions(texts[0]), nil
}

// parseOptions reads lines of the form "name[index]* value".
func parseOptions(text string) []Option {
	var options []Option
	for line := range strings.Lines(text) {
		o := Option{Index: -1}
		o.Name, o.Value, _ = strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		o.Name, o.Inherited = strings.CutSuffix(o.Name, "*")
		if name, rest, ok := strings.Cut(o.Name, "["); ok {
			if index, err := strconv.Atoi(strings.TrimSuffix(rest, "]")); err == nil {
				o.Name, o.Index = name, index
			}
		}
		options = append(options, o)
	}
	return options
}

// unquote undoes the quoting that tmux gives a value that it shows.
func unquote(value string) string {
	n := len(value)
	isQuoted := n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'')
	if isQuoted {
		value = value[1 : n-1]
	}
	var out strings.Builder
	for value != "" {
		if len(value) < 2 || value[0] != '\\' {
			out.WriteByte(value[0])
			value = value[1:]
		} else if r, _, rest, err := strconv.UnquoteChar(value, 0); err == nil && r <= 0xff {
			out.WriteByte(byte(r))
			value = rest
		} else {
			out.WriteByte(value[1])
			value = value[2:]
		}
	}
	return out.String()
}

// checkOptionName refuses "#", since tmux expands an option's name as a format.
func checkOptionName(name string) error {
	if name == "" || strings.ContainsAny(name, "# ") {
		return fmt.Errorf("%q is not the name of an option", name)
	}
	return checkName("option name", name)
}

// OptionLevel is the widest level that setting an option can reach. tmux goes by
// the name, or any prefix of it, and not by the scope that it is given. Only a
// user option follows the scope, and for that the level is empty.
func (s *Server) OptionLevel(ctx context.Context, name string) (Level, error) {
	if strings.HasPrefix(name, "@") {
		return "", nil
	}
	given, _, _ := strings.Cut(name, "[")
	for _, level := range []Level{ServerLevel, SessionLevel} {
		options, err := s.show(ctx, Scope{level, true}.command("show-options", Pane{}), "")
		if err != nil || slices.ContainsFunc(options, func(o Option) bool { return strings.HasPrefix(o.Name, given) }) {
			return level, err
		}
	}
	return WindowLevel, nil
}

// SetOption sets an option or, given no value, unsets it.
func (s *Server) SetOption(ctx context.Context, pane Pane, scope Scope, name string, value *string) error {
	if err := checkOptionName(name); err != nil {
		return err
	} else if strings.HasPrefix(name, ownOptions) {
		return fmt.Errorf("options that start with %s are reserved", ownOptions)
	}
	cmd := scope.command("set-option", pane)
	if value == nil {
		return s.run(ctx, append(cmd, "-u", "--", name))
	}
	return s.run(ctx, append(cmd, "--", name, *value))
}

// Variable is an entry of the environment that tmux gives new panes.
type Variable struct {
	Name, Value string
	// Removed says that new panes do not get the variable, even if the global
	// environment has it.
	Removed bool
}

func environmentCommand(name string, session SessionID) command {
	if session.IsZero() {
		return command{name, "-g"}
	}
	return command{name, "-t", session.arg()}
}

// Environment lists a session's variables or, given none, the global ones.
func (s *Server) Environment(ctx context.Context, session SessionID) ([]Variable, error) {
	texts, err := s.query(ctx, append(environmentCommand("show-environment", session), "-s"))
	if err != nil {
		return nil, err
	}
	return parseEnvironment(texts[0])
}

// parseEnvironment reads the shell form, the only one in which a value may span
// lines: `NAME="value"; export NAME;` or `unset NAME;`.
func parseEnvironment(text string) ([]Variable, error) {
	var variables []Variable
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		if name, ok := strings.CutPrefix(line, "unset "); ok && !strings.Contains(line, "=") {
			variables, text = append(variables, Variable{Name: strings.TrimSuffix(name, ";"), Removed: true}), rest
			continue
		}
		name, rest, ok := strings.Cut(text, `="`)
		var value strings.Builder
		for ; rest != "" && rest[0] != '"'; rest = rest[1:] {
			if len(rest) > 1 && rest[0] == '\\' && strings.ContainsRune("$`\"\\", rune(rest[1])) {
				rest = rest[1:]
			}
			value.WriteByte(rest[0])
		}
		if !ok || rest == "" {
			return nil, errors.New("tmux's environment cannot be read")
		}
		variables = append(variables, Variable{Name: name, Value: value.String()})
		_, text, _ = strings.Cut(rest, "\n")
	}
	return variables, nil
}

// SetEnvironment sets a session's variable or, given no session, a global one.
// Given no value it unsets it.
func (s *Server) SetEnvironment(ctx context.Context, session SessionID, name string, value *string) error {
	if name == "" || strings.Contains(name, "=") {
		return errors.New("a variable's name cannot be empty or hold '='")
	} else if err := checkName("variable name", name); err != nil {
		return err
	}
	cmd := environmentCommand("set-environment", session)
	if value == nil {
		return s.run(ctx, append(cmd, "-u", "--", name))
	}
	if err := s.checkRoomFor(ctx, session, name, *value); err != nil {
		return err
	}
	return s.run(ctx, append(cmd, "--", name, *value))
}

// checkRoomFor refuses a variable with which no new pane could start.
func (s *Server) checkRoomFor(ctx context.Context, session SessionID, name, value string) error {
	const small = 4 << 10 // not worth asking tmux about
	if len(value) < small {
		return nil
	}
	pairs := []string{name + "=" + value}
	for _, scope := range slices.Compact([]SessionID{session, {}}) {
		variables, err := s.Environment(ctx, scope)
		if err != nil {
			return err
		}
		for _, v := range variables {
			if v.Name != name {
				pairs = append(pairs, v.Name+"="+v.Value)
			}
		}
	}
	return checkEnv(pairs)
}

// Expand expands a tmux format for a pane. A format can run commands: the
// caller decides which ones to trust.
func (s *Server) Expand(ctx context.Context, pane PaneID, format string) (string, error) {
	texts, err := s.query(ctx,
		command{"has-session", "-t", pane.arg()},
		command{"display-message", "-p", "-t", pane.arg(), "--", format})
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(texts[1], "\n"), nil
}
