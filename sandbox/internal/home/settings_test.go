package home

import (
	"strings"
	"testing"
)

func TestSigningThatIsOffIsNotReportedAsLeftOut(t *testing.T) {
	for value, isKept := range map[string]bool{"false": true, "no": true, "0": true, "yes": false, "if-asked": false} {
		_, _, inside := syncWith(t, ".gitconfig", "[push]\ngpgSign = "+value+"\n")
		if strings.Contains(inside, "push.gpgsign in") == isKept {
			t.Errorf("push.gpgSign = %s: kept is not %t", value, isKept)
		}
	}
}

func TestVariablesInSettingsStayOutside(t *testing.T) {
	for _, name := range []string{".cargo/config.toml", ".config/mise/config.toml"} {
		for _, text := range []string{"[env]\nDB = 'canary'\n", "env.DB = 'canary'\n", "[env.DB]\nvalue = 'canary'\n", "env = { DB = 'canary' }\n"} {
			_, _, inside := syncWith(t, name, text+"[alias]\nb = 'wanted'\n")
			if strings.Contains(inside, "canary") || !strings.Contains(inside, "wanted") || !strings.Contains(inside, "DB in ") {
				t.Errorf("%s with %q: want the variable left out and named, and the rest kept", name, text)
			}
		}
	}
}
