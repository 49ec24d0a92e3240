package network

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func query(t testing.TB, name string, kind dnsmessage.Type) []byte {
	t.Helper()
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name + "."), Type: kind, Class: dnsmessage.ClassINET}
	packed, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

func TestResolver(t *testing.T) {
	var many []string
	for i := range 60 {
		many = append(many, fmt.Sprintf("203.0.113.%d", 100+i))
	}
	dns := map[string]string{
		"a.test": public + " 2001:db8::7", "b.test": public, "mixed.w.test": "10.0.0.1 " + public, "lan.w.test": "10.0.0.1",
		"many.w.test": strings.Join(many, " "),
	}
	for _, c := range []struct {
		name                    string
		kind                    dnsmessage.Type
		want, lookups, reported string
	}{
		{"A.Test", dnsmessage.TypeA, "Success " + public, "a.test", ""},
		{"a.test", dnsmessage.TypeAAAA, "Success 2001:db8::7", "a.test", ""},
		{"a.test", dnsmessage.TypeTXT, "Success", "", ""},
		{"mixed.w.test", dnsmessage.TypeA, "Success " + public, "mixed.w.test", ""},
		{"lan.w.test", dnsmessage.TypeA, "Success 10.0.0.1", "lan.w.test", ""},
		{"many.w.test", dnsmessage.TypeA, "Success truncated", "many.w.test", ""},
		{"missing.w.test", dnsmessage.TypeA, "NameError", "missing.w.test", ""},
		{"b.test", dnsmessage.TypeA, "NameError", "", "b.test"},
		{"b.test", dnsmessage.TypeTXT, "NameError", "", ""},
		{"a.test.corp.test", dnsmessage.TypeA, "NameError", "", ""},
		{"wiki.corp.test", dnsmessage.TypeA, "NameError", "", "wiki.corp.test"},
	} {
		r := &rig{}
		policy := r.newPolicy(t, "a.test:443,*.w.test", dns)
		policy.nameservers.search = []string{"corp.test"}
		var reply dnsmessage.Message
		if err := reply.Unpack(resolver{policy: policy}.answer(t.Context(), query(t, c.name, c.kind), maxUDPAnswer)); err != nil {
			t.Fatal(err)
		}
		reported, _, _ := strings.Cut(r.seen(&r.refusals), " ")
		if got := summary(reply); got != c.want || r.seen(&r.lookups) != c.lookups || reported != c.reported {
			t.Errorf("%s %v: got %q, looked up %q, reported %q", c.name, c.kind, got, r.seen(&r.lookups), reported)
		}
	}
}

func summary(reply dnsmessage.Message) string {
	text := strings.TrimPrefix(reply.RCode.String(), "RCode")
	if reply.Truncated {
		return text + " truncated"
	}
	for _, answer := range reply.Answers {
		switch body := answer.Body.(type) {
		case *dnsmessage.AResource:
			text += " " + netip.AddrFrom4(body.A).String()
		case *dnsmessage.AAAAResource:
			text += " " + netip.AddrFrom16(body.AAAA).String()
		}
	}
	return text
}

func FuzzResolver(f *testing.F) {
	f.Add(query(f, "a.test", dnsmessage.TypeA))
	f.Add(query(f, strings.Repeat("abcdefg.", 30)+"test", dnsmessage.TypeAAAA))
	f.Add([]byte{0})
	f.Fuzz(func(t *testing.T, packet []byte) {
		r := &rig{}
		answer := resolver{policy: r.newPolicy(t, "a.test", map[string]string{"a.test": public})}.answer(t.Context(), packet, maxUDPAnswer)
		if lookups := r.seen(&r.lookups); len(answer) > maxUDPAnswer || lookups != "" && lookups != "a.test" {
			t.Errorf("answered with %d bytes after looking up %q", len(answer), lookups)
		}
	})
}
