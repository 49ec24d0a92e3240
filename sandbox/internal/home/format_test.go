package home

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func parsed(t *testing.T, name formatName, text string) []setting {
	t.Helper()
	settings, err := name.syntax().parse([]byte(text))
	if err != nil {
		t.Fatalf("%s %q: %v", name, text, err)
	}
	return settings
}

func rendered(t *testing.T, name formatName, settings []setting) string {
	t.Helper()
	text, err := name.syntax().render(settings)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct {
		format     formatName
		text, want string
	}{
		{npmFormat, "# old\na = b ; why\n@s:registry=https://h/\nflag\nq=\"x;y\"\n", "a=b\n@s:registry=https://h/\nflag=true\nq=\"x;y\"\n"},
		{pipFormat, "[global]\ntimeout: 7\nlinks =\n    one\n    two\n", "[global]\ntimeout=7\nlinks=\n    one\n    two\n"},
		{goFormat, "GOFLAGS=-tags=a -x\n", "GOFLAGS=-tags=a -x\n"},
		{yarnFormat, "# old\n\"@s:registry\" \"https://h/\"\nsave-prefix \"~\"\n", "\"@s:registry\" \"https://h/\"\nsave-prefix \"~\"\n"},
		{tomlFormat, "[a]\nb = 1 # why\n", "[a]\nb = 1\n"},
		{yamlFormat, "a:\n  b: true # why\n", "a:\n    b: true\n"},
	} {
		for _, text := range []string{
			c.text, "\ufeff" + c.text, strings.TrimSuffix(c.text, "\n"),
			strings.ReplaceAll(c.text, "\n", "\r\n"), strings.ReplaceAll(c.text, "\n", "  \n\n"),
		} {
			if got := rendered(t, c.format, parsed(t, c.format, text)); got != c.want {
				t.Errorf("%s %q gives %q, want %q", c.format, text, got, c.want)
			}
		}
	}
}

func TestALoneCarriageReturnEndsALine(t *testing.T) {
	if got := rendered(t, npmFormat, parsed(t, npmFormat, "a=b\r_authToken=c\r")); got != "a=b\n_authToken=c\n" {
		t.Errorf("got %q", got)
	}
}

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct{ base, agent, user, want string }{
		"both add":              {"", "a=1", "b=2", "b=2 a=1"},
		"the user changes":      {"a=1", "a=1 b=2", "a=3", "a=3 b=2"},
		"the user removes":      {"a=1", "a=1 b=2", "", "b=2"},
		"the agent removes":     {"a=1 b=2", "b=2", "a=1 b=3", "b=3"},
		"both change, one wins": {"a=1", "a=2", "a=3", "a=2"},
		"a repeated key":        {"a=1", "a=1 a=2", "a=1 b=3", "b=3 a=1 a=2"},
	} {
		read := func(words string) []setting { return parsed(t, npmFormat, strings.ReplaceAll(words, " ", "\n")) }
		if got := strings.Fields(rendered(t, npmFormat, merge(read(c.base), read(c.agent), read(c.user)))); strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestACopyOfACopyIsTheSame(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		syntax := rapid.SampledFrom([]formatName{npmFormat, pipFormat, goFormat}).Draw(t, "format").syntax()
		lines := rapid.SliceOf(rapid.StringMatching(`\[[ab]\]|[ #]?[a-c]{1,2} ?= ?[a-c :=;"/]{0,6}|`)).Draw(t, "lines")
		first, _ := syntax.parse([]byte(strings.Join(lines, "\n")))
		text, _ := syntax.render(first)
		if second, _ := syntax.parse(text); !reflect.DeepEqual(valuesByKey(first), valuesByKey(second)) {
			t.Fatalf("%q became %q, by way of %q", first, second, text)
		}
	})
}
