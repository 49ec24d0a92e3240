package tmuxsvc

import (
	"fmt"
	"strings"
	"testing"
)

// FuzzReply puts any text where a pane's would be, after an answer, a
// notification and a hook's block.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{"", "plain", "%end 1 9 1", "%error 1 9 1\n%begin 1 10 1\nx\n%end 1 10 1", "%exit", "%begin "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw := "%begin 1 7 1\nfirst\n%end 1 7 1\n%window-add @1\n%begin 1 8 0\nhook\n%end 1 8 0\n" +
			"%begin 1 9 1\n" + text + "\n%end 1 9 1\n%begin 1 10 1\n"
		texts, err := outputs(parseBlocks([]byte(raw), 2, fromStdin))
		if err != nil || len(texts) != 2 || texts[0] != "first\n" || texts[1] != text+"\n" {
			t.Fatalf("got %q, %v", texts, err)
		}
	})
}

// FuzzParsers gives them anything, as a server that an agent controls could.
func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"", "%begin \n", "%begin 1\n%end 1", `a[1]* "\`, `A="\`, "unset A;", `\3`, `\377\\`, "%1|x|"} {
		f.Add(seed)
	}
	panes := paneFormat("@tag")
	f.Fuzz(func(t *testing.T, text string) {
		if blocks := parseBlocks([]byte(text), 3, fromStdin); len(blocks) > 3 {
			t.Fatalf("%d blocks", len(blocks))
		}
		if len(unquote(text)) > len(text) || len(unescapeName(text)) > len(text) || len(unescapeOutput([]byte(text))) > len(text) {
			t.Fatal("decoding made the text longer")
		}
		parseOptions(text)
		_, _ = parseEnvironment(text)
		_, _ = parseVersion(text)
		_, _ = panes.parse(strings.ReplaceAll(text, "|", separator))
	})
}

// FuzzTarget checks that a pane answers to its exact names and to no other.
func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"build", "build-2", "build-2:", "build-2:a.b.1", "$1:2", "@4.%5", "%5", "%05", "b*", ""} {
		f.Add(seed)
	}
	pane := Pane{
		ID: PaneID{"%5"}, Index: 1, Active: true, Window: WindowID{"@4"}, WindowIndex: 2, WindowName: "a.b", WindowActive: true,
		Session: SessionID{"$1"}, SessionName: "build-2",
	}
	names := map[string]bool{"%5": true, "$1": true, "build-2": true}
	for _, suffix := range []string{"", ".1", ".%5"} {
		names["@4"+suffix] = true
		for _, window := range []string{"", "2", "@4", "a.b"} {
			names["$1:"+window+suffix], names["build-2:"+window+suffix] = true, true
		}
	}
	f.Fuzz(func(t *testing.T, target string) {
		if matched := Target(target).match(pane) != noMatch; matched != names[target] {
			t.Fatalf("%q matched = %t", target, matched)
		}
	})
}

// FuzzQuoting checks that no text can end its argument or its line.
func FuzzQuoting(f *testing.F) {
	for _, seed := range []string{"", `"; kill-server`, "\n", `\`, "$HOME", "~", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := appendQuoted(nil, text)
		inner := quoted[1 : len(quoted)-1]
		if strings.ContainsAny(string(inner), "\"\n\r$~") || string(unescapeOutput(inner)) != text {
			t.Fatalf("%q was quoted wrongly", text)
		}
	})
}

func ExampleParsePaneID() {
	id, _ := ParsePaneID("%7")
	_, err := ParsePaneID("build")
	fmt.Println(id.Number(), err)
	// Output: 7 "build" is not a pane id such as %1
}
