package tmuxsvc

import (
	"context"
	"strings"
)

// A Role is a job in a pane that one of our processes has at a time. Its owner
// is kept in a pane option, so all processes see it and it ends with the pane.
// Roles and owners are made of letters, digits and "-".
type Role string

// Owners with a meaning of their own.
const (
	NoOwner  = ""
	AnyOwner = "*"
)

func (r Role) option() string { return ownOptions + "owner-" + string(r) }

// Owner returns who has a role in a pane.
func (s *Server) Owner(ctx context.Context, pane PaneID, role Role) (string, error) {
	return s.Expand(ctx, pane, "#{"+role.option()+"}")
}

// SwapOwner gives a role to another owner if from has it, in one step. Either
// way it returns the owner before.
func (s *Server) SwapOwner(ctx context.Context, pane PaneID, role Role, from, to string) (string, error) {
	owner := "#{" + role.option() + "}"
	texts, err := s.do(ctx,
		command{"display-message", "-p", "-t", pane.arg(), owner},
		command{"set-option", "-pF", "-t", pane.arg(), role.option(), "#{?#{m:" + from + "," + owner + "}," + to + "," + owner + "}"})
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(texts[0], "\n"), nil
}
