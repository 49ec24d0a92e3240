package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// FilterMode says how a [CommandFilter] uses its patterns.
type FilterMode int

// The modes of a CommandFilter.
const (
	FilterOff FilterMode = iota
	Allowlist            // every statement must match some pattern
	Denylist             // no statement may match any
)

// CommandFilter screens shell text, one statement at a time.
type CommandFilter struct {
	Mode     FilterMode
	Patterns []*regexp.Regexp
}

// FiltersCommands reports whether the command filter is on. If it is not, the
// core need neither keep a [Line] nor read a buffer before pasting it.
func (p *Policy) FiltersCommands() bool { return p.rules.Commands.Mode != FilterOff }

// CheckCommand screens complete shell text, such as a pane's start command.
func (p *Policy) CheckCommand(text string) error {
	if !p.FiltersCommands() {
		return nil
	}
	filter := p.rules.Commands
	if strings.TrimSpace(text) == "" {
		return filter.checkWritten("", 0)
	}
	return refusal(analysis{filter: filter}.text(text))
}

// CheckBuffer screens text that is stored in a buffer. Text that is not shell
// passes a denylist here; [Policy.Type] checks it when it is pasted.
func (p *Policy) CheckBuffer(text string) error {
	if !p.FiltersCommands() {
		return nil
	}
	err := analysis{filter: p.rules.Commands}.text(text)
	if p.rules.Commands.Mode == Denylist && isUnparsed(err) {
		return nil
	}
	return refusal(err)
}

// checkWritten tests a statement as it was written. An allowlist's match must
// reach past nameAt, where the program's name starts, or ^git would let
// "git=1 rm x" through.
func (f CommandFilter) checkWritten(statement string, nameAt int) error {
	trimmed := strings.TrimSpace(statement)
	if f.Mode == Denylist {
		return f.checkDenied(trimmed, trimmed, statement)
	}
	for _, pattern := range f.Patterns {
		for _, form := range []string{trimmed, statement} {
			for _, match := range pattern.FindAllStringIndex(form, -1) {
				if nameAt == 0 || match[1] > nameAt {
					return nil
				}
			}
		}
	}
	return deny(DeniedCommand, shorten(trimmed), "command '%s' is not in the allowlist", shorten(trimmed))
}

// checkDenied refuses statement if one of its forms is in the denylist.
func (f CommandFilter) checkDenied(statement string, forms ...string) error {
	if f.Mode != Denylist {
		return nil
	}
	forms = slices.Compact(forms)
	for _, pattern := range f.Patterns {
		if slices.ContainsFunc(forms, pattern.MatchString) {
			return deny(DeniedCommand, shorten(statement), "command '%s' is in the denylist", shorten(statement))
		}
	}
	return nil
}

// unparsedError marks text that cannot be read as shell, though more input may complete it.
type unparsedError struct{ why string }

func (e unparsedError) Error() string { return e.why }

func isUnparsed(err error) bool { return errors.As(err, new(unparsedError)) }

// refusal turns an analysis's result into a Denial.
func refusal(err error) error {
	if isUnparsed(err) {
		return reject("text that it cannot parse: " + err.Error())
	}
	return err
}

// reject refuses a form that the filter cannot analyse.
func reject(what string) error {
	return deny(DeniedCommand, "", "command filter rejects %s", what)
}

// shorten truncates a statement for a message.
func shorten(text string) string {
	if head := fmt.Sprintf("%.200s", text); len(head) < len(text) {
		return head + "..."
	}
	return text
}
