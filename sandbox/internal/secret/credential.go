package secret

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"unicode"
)

// Credential is a value that stays outside a sandbox, and the stand-in that the sandbox has for it.
type Credential struct {
	// Name is a named secret's variable, or says where a registry's token is set.
	Name string `json:"name"`
	// Server is the HOST:PORT that may be sent the value.
	Server  string `json:"server"`
	StandIn string `json:"stand_in"`
	Value   string `json:"value"`
	// IsLogin says that StandIn and Value are each USER:PASSWORD.
	IsLogin bool `json:"is_login,omitempty"`
	// Registries are the URL paths of the registries that a token is for, each ending in a
	// slash. They limit it to downloads. A named secret has none.
	Registries []string `json:"registries,omitempty"`
}

// Server returns the [Credential.Server] for a host, and a port that may be empty.
func Server(host, port string) string {
	return net.JoinHostPort(strings.TrimSuffix(strings.ToLower(host), "."), cmp.Or(port, "443"))
}

// IsNamed reports whether the user listed it in TMUX_MCP_SECRETS.
func (c Credential) IsNamed() bool { return len(c.Registries) == 0 }

// Limits on a value's length. Masking a shorter one would damage replies that hold it by chance.
const (
	MinLength = 6
	MaxLength = 16 << 10
)

// CheckValue says why a value cannot have a stand-in. The error does not quote it.
func CheckValue(value string) error {
	switch {
	case len(value) < MinLength || len(value) > MaxLength:
		return fmt.Errorf("its value must have %d to %d bytes", MinLength, MaxLength)
	case strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("its value has a line break or a control character, which no HTTP header can")
	}
	return nil
}

// StandIn returns the stand-in for a value. It depends on the label, and on nothing of the value
// but its kind and length, so it outlasts a restart and most changes of the value. It is no secret:
// it works only on the sandbox's own connections.
func StandIn(label, value string) string {
	const shortest, longest = 24, 256
	text := "standin"
	for _, prefix := range slices.Concat(tokenPrefixes, []string{"Bearer "}) {
		if strings.HasPrefix(value, prefix) {
			text = prefix + text
			break
		}
	}
	const leastHash = 12
	length := min(max(len(value), shortest, len(text)+leastHash), longest)
	for sum := sha256.Sum256([]byte(label)); len(text) < length; sum = sha256.Sum256(sum[:]) {
		text += base32.StdEncoding.EncodeToString(sum[:30])
	}
	return text[:length]
}
