package secret

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestSetting(t *testing.T) {
	for _, c := range []struct {
		name, value string
		secret      bool
	}{
		{"_authToken", "x", true},
		{"_auth", "x", true},
		{"_password", "x", true},
		{"npmAuthIdent", "x", true},
		{"client-cert", "x", true},
		{"CARGO_REGISTRY_TOKEN", "x", true},
		{"extraHeader", "x", true},
		{"signingKey", "x", true},
		{"UV_INDEX_CORP_USERNAME", "x", true},
		{"always-auth", "true", false},
		{"registry", "x", false},
		{"init-author-name", "x", false},
		{"ignore-scripts", "true", false},
	} {
		if got := Setting(c.name, c.value); got != c.secret {
			t.Errorf("Setting(%q, %q) = %t", c.name, c.value, got)
		}
	}
}

func TestStrip(t *testing.T) {
	const refused = "(refused)"
	for value, want := range map[string]string{
		"https://example.com/simple":                 "https://example.com/simple",
		"https://me:pw@example.com/":                 "https://example.com/",
		"HTTPS://onlytoken@example.com/":             "HTTPS://example.com/",
		"https://me:p@ss@a.example,https://u:p@b,on": "https://a.example,https://b,on",
		"ssh://git@example.com/repo":                 "ssh://git@example.com/repo",
		"git@example.com:repo":                       "git@example.com:repo",
		"https://example.com/?access_token=abc&a=1":  "https://example.com/?a=1",
		"https://example.com/@scope/name":            "https://example.com/@scope/name",
		"Authorization: Basic dXNlcjpwYXNz":          refused,
		"!gh api --token=abcdefgh12345":              refused,
	} {
		got, ok := Strip(value)
		if !ok {
			got = refused
		}
		if got != want {
			t.Errorf("Strip(%q) = %q, want %q", value, got, want)
		}
	}
}

func TestStripLeavesNoPassword(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		part := rapid.StringMatching(`[a-zA-Z0-9%:@!$&*+,;=._~-]{0,8}`)
		scheme := rapid.SampledFrom([]string{"http", "https", "sparse+https", "ssh", "socks5"}).Draw(t, "scheme")
		value := scheme + "://" + part.Draw(t, "user") + ":" + part.Draw(t, "before") + "CANARY" + part.Draw(t, "after") + "@example.com/path"
		if got, _ := Strip(value); strings.Contains(got, "CANARY") || !strings.HasSuffix(got, "://example.com/path") {
			t.Fatalf("Strip(%q) = %q", value, got)
		}
	})
}

func TestIn(t *testing.T) {
	for script, want := range map[string]bool{
		"export API_TOKEN=abcdef123456\r\n":            true,
		"curl -H 'Authorization: Bearer abcdef123456'": true,
		"echo ghp_0123456789abcdefghij":                true,
		"curl https://me:pw@example.com":               true,
		`export API_TOKEN="$(pass show api)"`:          false,
		`curl "https://me:$PASSWORD@example.com"`:      false,
		"# needs a token, see the README":              false,
	} {
		if got := In([]byte(script)); got != want {
			t.Errorf("In(%q) = %t", script, got)
		}
	}
}

func TestEachKindOfTokenIsFoundAndKeepsItsPrefix(t *testing.T) {
	for _, prefix := range []string{"github_pat_", "ghp_", "ghr_", "glpat-", "xoxa-", "xapp-", "sk-proj-", "sk_live_", "sk_test_", "AKIA"} {
		token := prefix + "0123456789abcdefabcdef"
		if !In([]byte("echo " + token)) {
			t.Errorf("%s is not found", token)
		}
		if got := StandIn("label", token); !strings.HasPrefix(got, prefix+"standin") {
			t.Errorf("the stand-in for %s is %s", token, got)
		}
	}
}
