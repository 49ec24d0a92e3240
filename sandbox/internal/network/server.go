package network

import (
	"errors"
	"strings"
)

const httpsPort = 443

// ParseServer returns the canonical HOST:PORT of one HTTPS server, given as HOST[:PORT].
func ParseServer(text string) (string, error) {
	r, err := parseRule(strings.TrimSpace(text))
	switch {
	case err != nil:
		return "", err
	case r.isWildcard(), r.domain == "" && !r.addresses.IsSingleIP():
		return "", errors.New("name each host, with no wildcard or range")
	case r.port == anyPort:
		r.port = httpsPort
	}
	return r.server(), nil
}

// server returns a rule for one host as HOST:PORT.
func (r rule) server() string {
	if r.domain == "" {
		return joinHostPort(r.addresses.Addr().String(), r.port)
	}
	return joinHostPort(r.domain, r.port)
}
