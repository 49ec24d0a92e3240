package ssh

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"
)

// Target is a host and the way to reach it.
type Target struct {
	// Destination is [ssh://][user@]host[:port]. The host may be an alias from
	// the user's ssh configuration.
	Destination string
	// Options are arguments for ssh. They can run programs, so they must come
	// from the operator and never from a call.
	Options []string
}

// address returns the arguments that name the destination to ssh.
func (t Target) address() ([]string, error) {
	rest := strings.TrimSuffix(strings.TrimPrefix(t.Destination, "ssh://"), "/")
	user, host := "", rest
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, host = rest[:at+1], rest[at+1:]
	}
	var args []string
	if name, port, err := net.SplitHostPort(host); err == nil {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return nil, fmt.Errorf("the port of ssh destination %q must be from 1 to 65535", t.Destination)
		}
		host, args = name, []string{"-p", port}
	} else if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	// ssh pastes both names into the user's ProxyCommand, which a shell runs.
	unsafe := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+:@%", r)
	}
	switch {
	case strings.HasPrefix(user, "-") || strings.HasPrefix(host, "-"):
		return nil, fmt.Errorf("ssh destination %q begins with '-', which ssh would take for an option", t.Destination)
	case host == "" || user == "@" || strings.ContainsFunc(user+host, unsafe):
		return nil, fmt.Errorf("ssh destination %q is not of the form [user@]host[:port]", t.Destination)
	}
	return append(args, "--", user+host), nil
}
