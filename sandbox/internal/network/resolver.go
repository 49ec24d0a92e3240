package network

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/accept"
)

const (
	// maxQueries bounds the queries and TCP connections that are served at once.
	maxQueries   = 256
	queryTimeout = 10 * time.Second
	answerTTL    = 30
	// maxUDPAnswer is what every DNS client accepts.
	maxUDPAnswer = 512
)

// resolver is the DNS server of a sandbox with an allowlist. It resolves only listed
// names, and tells the policy their addresses. No query is forwarded as it came.
type resolver struct {
	policy *Policy
	slots  chan struct{}
}

func (p *Policy) startResolver(ctx context.Context) error {
	if !p.Network.FiltersNames() {
		return nil
	}
	stream, packets, err := listenOnOnePort()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _, _ = stream.Close(), packets.Close() })
	p.resolverAddress = stream.Addr().(*net.TCPAddr).AddrPort()
	r := resolver{p, make(chan struct{}, maxQueries)}
	go r.serveUDP(ctx, packets)
	go r.serveTCP(ctx, stream)
	return nil
}

func listenOnOnePort() (net.Listener, net.PacketConn, error) {
	for {
		stream, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, nil, err
		}
		packets, err := net.ListenPacket("udp4", stream.Addr().String())
		if err == nil {
			return stream, packets, nil
		}
		if _ = stream.Close(); !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

func (r resolver) inSlot(f func()) {
	r.slots <- struct{}{}
	go func() {
		defer func() { <-r.slots }()
		f()
	}()
}

func (r resolver) serveUDP(ctx context.Context, conn net.PacketConn) {
	for ctx.Err() == nil {
		query := make([]byte, maxUDPAnswer)
		n, client, err := conn.ReadFrom(query)
		if err != nil {
			continue
		}
		r.inSlot(func() {
			if answer := r.answer(ctx, query[:n], maxUDPAnswer); answer != nil {
				_, _ = conn.WriteTo(answer, client)
			}
		})
	}
}

func (r resolver) serveTCP(ctx context.Context, listener net.Listener) {
	for conn := range accept.All(ctx, listener.Accept) {
		r.inSlot(func() {
			defer conn.Close()
			for err := error(nil); err == nil; {
				err = r.answerOnStream(ctx, conn)
			}
		})
	}
}

func (r resolver) answerOnStream(ctx context.Context, conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(2 * queryTimeout))
	var size uint16
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	query := make([]byte, size)
	if _, err := io.ReadFull(conn, query); err != nil {
		return err
	}
	answer := r.answer(ctx, query, 1<<16-1)
	_, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	return err
}

// answer returns a reply of at most limit bytes, or nil for what is no query.
func (r resolver) answer(ctx context.Context, query []byte, limit int) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	var addresses []netip.Addr
	addresses, reply.RCode = r.resolve(ctx, question)
	for _, address := range addresses {
		record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL}}
		switch {
		case address.Is4() && question.Type == dnsmessage.TypeA:
			record.Body = &dnsmessage.AResource{A: address.As4()}
		case address.Is6() && question.Type == dnsmessage.TypeAAAA:
			record.Body = &dnsmessage.AAAAResource{AAAA: address.As16()}
		default:
			continue
		}
		reply.Answers = append(reply.Answers, record)
	}
	for {
		packed, _ := reply.Pack()
		if len(packed) <= limit {
			return packed
		}
		reply.Answers, reply.Truncated = reply.Answers[:len(reply.Answers)-1], true
	}
}

func (r resolver) resolve(ctx context.Context, question dnsmessage.Question) ([]netip.Addr, dnsmessage.RCode) {
	p := r.policy
	asksAddress := question.Type == dnsmessage.TypeA || question.Type == dnsmessage.TypeAAAA
	name, err := canonicalName(question.Name.String())
	switch {
	case err != nil:
		return nil, dnsmessage.RCodeNameError
	case !p.mayResolve(name, anyPort):
		if asksAddress && !r.isIncidental(name) {
			p.Report(blocked(name, whyUnlisted))
		}
		return nil, dnsmessage.RCodeNameError
	case !asksAddress:
		return nil, dnsmessage.RCodeSuccess
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	addresses, err := p.names.resolve(ctx, name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return nil, dnsmessage.RCodeNameError
	}
	if err != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	// If none is allowed the program gets them all, so that its connection is refused with the reason.
	isRefused := func(a netip.Addr) bool { return p.whyNot(ctx, netip.AddrPortFrom(a, anyPort)) != "" }
	if allowed := slices.DeleteFunc(slices.Clone(addresses), isRefused); len(allowed) > 0 {
		addresses = allowed
	}
	return addresses, dnsmessage.RCodeSuccess
}

// isIncidental reports whether a name is this machine's own, or one that a resolver
// made from a search domain and will also try without it.
func (r resolver) isIncidental(name string) bool {
	short := r.policy.nameservers.withoutSearchDomain(name)
	host, _ := os.Hostname()
	if strings.EqualFold(short, host) || short == localhost {
		return true
	}
	triedBare := strings.Contains(short, ".") || r.policy.mayResolve(short, anyPort)
	return short != name && triedBare
}
