package network

import (
	"slices"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
)

// kindLookup is the [cmdlog.Entry.Kind] of a name that was looked up.
const kindLookup = "lookup"

// noteReached logs a HOST:PORT that the sandbox was let through to. It may not have answered.
func (p *Policy) noteReached(destination string) {
	p.Reached.Record(cmdlog.Entry{Event: cmdlog.Reach, Text: destination})
}

// noteAllowed logs a destination, by its name if that is known.
func (p *Policy) noteAllowed(d Destination) {
	if d.Quiet {
		return
	}
	host := d.Address.Addr().String()
	if names := p.names.namesOf(d.Address.Addr()); len(names) > 0 {
		host = names[len(names)-1]
	}
	p.noteReached(joinHostPort(host, d.Address.Port()))
}

// NoteLookup logs a name that the sandbox asked the machine's own nameserver for. We do not
// see those answers, so the connection that follows is logged by its address.
func (p *Policy) NoteLookup(asked string) {
	name, err := canonicalName(asked)
	if err == nil && !p.resolverAddress.IsValid() && !(resolver{policy: p}).isIncidental(name) {
		p.Reached.Record(cmdlog.Entry{Event: cmdlog.Reach, Kind: kindLookup, Text: name})
	}
}

// QueriedName returns the name whose IPv4 address a datagram asks for, or "". It is quick for other data.
func QueriedName(datagram []byte) string {
	const questionCountAt = 4
	oneQuestionNoAnswer := []byte{0, 1, 0, 0, 0, 0}
	if len(datagram) < questionCountAt+len(oneQuestionNoAnswer) || !slices.Equal(datagram[questionCountAt:][:len(oneQuestionNoAnswer)], oneQuestionNoAnswer) {
		return ""
	}
	var parser dnsmessage.Parser
	if header, err := parser.Start(datagram); err != nil || header.Response {
		return ""
	}
	question, err := parser.Question()
	if err != nil || question.Type != dnsmessage.TypeA {
		return ""
	}
	return question.Name.String()
}
