package spec

import (
	"fmt"
	"slices"
	"strings"
)

// Secret names a variable, and a server that may be sent its value over HTTPS.
// The sandbox has only a stand-in for the value.
type Secret struct {
	Name string `json:"name"`
	// Server is HOST:PORT, in canonical form.
	Server string `json:"server"`
}

func (s Secret) String() string { return s.Name + "@" + strings.TrimSuffix(s.Server, ":443") }

// Secrets is a list of secrets. A variable may be in it for several servers.
type Secrets []Secret

// Names returns each variable once.
func (s Secrets) Names() []string { return s.distinct(func(one Secret) string { return one.Name }) }

// Servers returns each HOST:PORT once.
func (s Secrets) Servers() []string { return s.distinct(func(one Secret) string { return one.Server }) }

func (s Secrets) String() string { return strings.Join(s.distinct(Secret.String), ",") }

func (s Secrets) distinct(text func(Secret) string) (texts []string) {
	for _, one := range s {
		texts = append(texts, text(one))
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// NamedVariables returns the variables that the sandbox is to have, as they are or as stand-ins.
func (s Spec) NamedVariables() []string { return slices.Concat(s.PassEnv, s.Secrets.Names()) }

func (s Spec) checkSecrets() error {
	for _, secret := range s.Secrets {
		if slices.Contains(s.PassEnv, secret.Name) {
			return fmt.Errorf("TMUX_MCP_PASS_ENV would hand in %s, which TMUX_MCP_SECRETS keeps outside: remove it from one", secret.Name)
		}
	}
	return nil
}
