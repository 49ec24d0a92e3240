package network

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestInternalAddresses(t *testing.T) {
	for address := range strings.FieldsSeq(`127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 169.254.1.1 fe80::1 10.0.0.1 172.16.0.1
		192.168.0.1 fd00::1 100.64.0.1 224.0.0.1 ff02::1 255.255.255.255 64:ff9b::7f00:1 2002:7f00:1:: ::7f00:1`) {
		if kindOf(netip.MustParseAddr(address)) == publicAddress {
			t.Errorf("%s counts as public", address)
		}
	}
	for _, address := range []string{public, "2001:db8::1", "64:ff9b::cb00:7107"} {
		if kind := kindOf(netip.MustParseAddr(address)); kind != publicAddress {
			t.Errorf("%s counts as %s", address, kind)
		}
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		outer, inner string
		want         bool
	}{
		{"public", "", true},
		{"public", "public", true},
		{"public", "a.test,*.b.test:443," + public, true},
		{"public", "localhost:80", false},
		{"public", "10.0.0.1", false},
		{"public", "0.0.0.0/0", false},
		{"*.test", "public", false},
		{"*.test", "a.test,*.b.test", true},
		{"a.test", "*.a.test", false},
		{"*.a.test", "a.test", false},
		{"a.test:443", "a.test", false},
		{"a.test", "a.test:443", true},
		{"10.0.0.0/8", "10.1.0.0/16:80,10.0.0.1", true},
		{"10.0.0.0/16", "10.0.0.0/8", false},
		{"localhost:80", "127.0.0.1:80", true},
		{"127.0.0.1", "localhost", false},
		{"a.test", "10.0.0.0/8", false},
	} {
		if got := mustParse(t, c.outer).Covers(mustParse(t, c.inner)); got != c.want {
			t.Errorf("%q covers %q: %t", c.outer, c.inner, got)
		}
	}
}

// errNotIsolated is why the tests have no network namespace of their own.
var errNotIsolated error

// mustParse starts each test that judges addresses.
func mustParse(t *testing.T, entries string) List {
	t.Helper()
	if errNotIsolated != nil {
		testenv.Skip(t, "%v", errNotIsolated)
	}
	list, err := ParseList(strings.Split(entries, ","))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestBadEntries(t *testing.T) {
	for entry, want := range map[string]string{
		"https://a.test": "not a URL", "a.test:0": "port", "a.test:http": "port", "*": "want a domain", "a.*.test": "want a domain",
		"a b.test": "want a domain", "a.test/path": "want a domain", ".a.test": "want a domain", "me:hunter2@a.test": "no user",
		"public:443": "no port",
	} {
		if _, err := ParseList([]string{entry}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: error = %v, want %q", entry, err, want)
		}
	}
}

func TestWildcardMatchesWholeLabels(t *testing.T) {
	labels := rapid.SliceOfN(rapid.StringMatching(`[ab]{1,2}`), 1, 3)
	testenv.Property(t, func(t *rapid.T) {
		domain, host := labels.Draw(t, "domain"), labels.Draw(t, "host")
		list, err := ParseList([]string{"*." + strings.Join(domain, ".")})
		if err != nil {
			t.Fatal(err)
		}
		want := len(host) > len(domain) && slices.Equal(host[len(host)-len(domain):], domain)
		if got := list.hasName(strings.Join(host, "."), 443); got != want {
			t.Errorf("allowed = %v, want %v", got, want)
		}
	})
}

func FuzzParseList(f *testing.F) {
	for _, seed := range []string{"*.a.test:443", "[::1]:80", "10.0.0.0/8", "*.", "。"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		list, _ := ParseList([]string{entry})
		for _, r := range list.rules {
			if r.addresses.IsValid() == (strings.Trim(r.domain, ".") != "") {
				t.Errorf("%q gave %+v", entry, r)
			}
		}
	})
}
