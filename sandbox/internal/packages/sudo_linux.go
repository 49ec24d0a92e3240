package packages

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
)

func (s stub) sudo(args []string) error {
	call, err := parseSudo(args)
	if err != nil {
		return fmt.Errorf("sudo: %w", err)
	}
	if len(call.argv) == 0 && !call.shell {
		return nil
	}
	for _, assignment := range call.env {
		if s.Method != Layer && !isCosmetic(assignment) {
			return fmt.Errorf("sudo: %.100q cannot be set here", assignment)
		}
		name, value, _ := strings.Cut(assignment, "=")
		_ = os.Setenv(name, value) // the name is not empty
	}
	if call.shell {
		call.argv = throughShell(call.argv)
	}
	switch program := filepath.Base(call.argv[0]); {
	case slices.Contains(s.Manager.Programs(), program):
		return s.manage(program, call.argv[1:])
	case s.Method != Layer || s.Forbidden:
		return fmt.Errorf("sudo here runs nothing but the package manager; run %.100s without it. %s", program, s.Advice(""))
	case call.user == "":
		if err := becomeRoot(); err != nil {
			return err
		}
	}
	return execute(call.argv)
}

func throughShell(argv []string) []string {
	shell := []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
	if len(argv) == 0 {
		return shell
	}
	return append(shell, "-c", shellquote.Line(argv...))
}
