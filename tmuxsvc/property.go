package tmuxsvc

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
)

// A Property is a value of ours that is kept in a server option, so that all our
// processes see it and it ends with the server. Its name has only letters and "-".
type Property string

func (p Property) option() string { return ownOptions + string(p) }

// Default returns a line for a [Config.ConfigFile] that gives the property its first value.
func (p Property) Default(value []byte) string {
	return fmt.Sprintf("set-option -g %s '%s'\n", p.option(), base64.RawURLEncoding.EncodeToString(value))
}

// Property returns a property's value, which is empty if it was never set.
func (s *Server) Property(ctx context.Context, p Property) ([]byte, error) {
	texts, err := s.query(ctx, command{"show-options", "-gqv", p.option()})
	if err != nil {
		return nil, err
	}
	return base64.RawURLEncoding.DecodeString(strings.TrimSpace(texts[0]))
}

// SetProperty sets a property's value.
func (s *Server) SetProperty(ctx context.Context, p Property, value []byte) error {
	return s.run(ctx, command{"set-option", "-g", "--", p.option(), base64.RawURLEncoding.EncodeToString(value)})
}
