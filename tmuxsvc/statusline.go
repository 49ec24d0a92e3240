package tmuxsvc

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// MaxNoticeRows is what tmux's five status lines leave for [Banner.Notice].
const MaxNoticeRows = 3

// Style is the colour and weight of a [Span].
type Style int

// The styles.
const (
	Plain Style = iota
	Faint
	Strong
	Good
	Bad
	Label
	Alert
)

const barStyle = "fg=colour252,bg=colour236"

var styleMarkup = [...]string{
	Plain:  "default",
	Faint:  "fg=colour246",
	Strong: "fg=colour231,bold",
	Good:   "fg=colour114,bold",
	Bad:    "fg=colour203,bold",
	Label:  "fg=colour231,bg=colour25,bold",
	Alert:  "fg=colour16,bg=colour220,bold",
}

// Span is a piece of a status line. Its text is shown as it is, on one line.
type Span struct {
	Style Style
	Text  string
}

// Banner is the status lines for whoever looks at one pane, from the top down.
type Banner struct {
	Notice []string
	State  []Span
	// A read-only client sees ReadOnlyKeys in place of Keys.
	Keys, ReadOnlyKeys []Span
}

// The status lines are made of these pane options, so tmux picks the banner of
// the pane in view, and never expands its text as a format.
const (
	noticeOption       = ownOptions + "notice-"
	stateOption        = ownOptions + "state"
	keysOption         = ownOptions + "keys"
	readOnlyKeysOption = ownOptions + "read-only-keys"
)

// EnableStatusLines sets the server up for people to watch: the mouse, colour, and status
// lines that show banners, with noticeRows rows for their notices. It changes
// global options and keys, so it is not for someone's own tmux.
func (s *Server) EnableStatusLines(ctx context.Context, noticeRows int) error {
	version, err := s.Version(ctx)
	if err != nil {
		return err
	}
	var rows []string
	for i := range min(noticeRows, MaxNoticeRows) {
		rows = append(rows, "#[fill=colour220,fg=colour16,bg=colour220] #{"+noticeOption+strconv.Itoa(i)+"}")
	}
	rows = append(rows, "#{"+stateOption+"}", "#{?client_readonly,#{"+readOnlyKeysOption+"},#{"+keysOption+"}}")
	cmds := []command{
		{"set-option", "-g", "mouse", "on"},
		{"set-option", "-g", "status-style", barStyle},
		{"set-option", "-g", "status", strconv.Itoa(len(rows))},
		{"set-option", "-gq", "fill-character", " "},
	}
	for i, row := range rows {
		cmds = append(cmds, command{"set-option", "-g", fmt.Sprintf("status-format[%d]", i), row})
	}
	// tmux's own bindings also select the pane under the wheel, and so change
	// which one the session's name stands for.
	for _, table := range []string{"copy-mode", "copy-mode-vi"} {
		cmds = append(cmds,
			command{"bind-key", "-T", table, "WheelUpPane", "send-keys", "-X", "-N", "5", "scroll-up"},
			command{"bind-key", "-T", table, "WheelDownPane", "send-keys", "-X", "-N", "5", "scroll-down"})
	}
	if !version.atLeast(3, 2) {
		cmds = append(cmds, command{"set-option", "-s", "terminal-overrides[99]", "xterm-256color:Tc"})
	}
	return s.run(ctx, cmds...)
}

// SetBanner gives a pane its banner, which shows after [Server.EnableStatusLines].
func (s *Server) SetBanner(ctx context.Context, pane PaneID, b Banner) error {
	set := func(option, value string) command {
		return command{"set-option", "-p", "-t", pane.arg(), "--", option, value}
	}
	cmds := []command{set(stateOption, styled(b.State)), set(keysOption, styled(b.Keys)), set(readOnlyKeysOption, styled(b.ReadOnlyKeys))}
	var notice [MaxNoticeRows]string
	copy(notice[:], b.Notice)
	for i, row := range notice {
		cmds = append(cmds, set(noticeOption+strconv.Itoa(i), unstyled(row)))
	}
	return s.run(ctx, cmds...)
}

// ShowMessage is [Server.Announce] for ten seconds, and with markup disabled.
func (s *Server) ShowMessage(ctx context.Context, client Client, text string) error {
	version, err := s.Version(ctx)
	if err != nil {
		return err
	}
	var b batch
	cmd := command{"display-message", "-c", client.Name}
	if version.atLeast(3, 3) {
		cmd = append(cmd, "-d", "10000") // a key ends it sooner
	}
	return s.run(ctx, b.around(append(cmd, b.literal(strings.ReplaceAll(printable(text), "#[", "# ["))))...)
}

func styled(spans []Span) string {
	var line strings.Builder
	for _, span := range spans {
		fmt.Fprintf(&line, "#[%s]%s#[default]", styleMarkup[span.Style], unstyled(span.Text))
	}
	return line.String()
}

// unstyled keeps a status line from reading "#[" or "##" in text as markup.
// Releases differ on how to escape those, but all skip a control character.
func unstyled(text string) string { return strings.ReplaceAll(printable(text), "#", "#\x1f") }

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}
