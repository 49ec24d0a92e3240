package sockets

import "github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"

// Config says what the broker checks.
type Config struct {
	// Restricted has every destination checked. Without it only unix sockets are.
	Restricted bool `json:"restricted,omitempty"`
	// RedirectsDNS says that the keeper answers for the nameservers.
	RedirectsDNS bool `json:"redirects_dns,omitempty"`
	// Diverts has the keeper asked about each TCP connection, even without Restricted.
	Diverts bool `json:"diverts,omitempty"`
	// Publish is nil if TCP servers listen just as they ask to.
	Publish *spec.Ports `json:"publish,omitempty"`
	// AnyInterface lets a published port answer beyond loopback, as a container's must.
	AnyInterface bool `json:"any_interface,omitempty"`
	// Keep has the broker make each socket and keep a descriptor, since it may not take the caller's.
	Keep bool `json:"keep,omitempty"`
}

// checksAddresses reports whether the broker needs to see an internet address at all.
func (s Config) checksAddresses() bool { return s.Restricted || s.Diverts || s.Publish != nil }

// hidesPorts reports whether some ports are not published.
func (s Config) hidesPorts() bool { return s.Publish != nil && !s.Publish.All }
