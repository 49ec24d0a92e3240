package gitwire

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]Address{
		"git@host:org/app.git":             {Scheme: SSH, User: "git", Host: "host", Path: "org/app.git"},
		"host:/srv/it's":                   {Scheme: SSH, Host: "host", Path: "/srv/it's"},
		"[git@host:2222]:app":              {Scheme: SSH, User: "git", Host: "host", Port: 2222, Path: "app"},
		"git@[::1]:app":                    {Scheme: SSH, User: "git", Host: "::1", Path: "app"},
		"ssh://git@host:2222/a%20b":        {Scheme: SSH, User: "git", Host: "host", Port: 2222, Path: "/a b"},
		"git+ssh://[::1]/~me/app":          {Scheme: SSH, Host: "::1", Path: "~me/app"},
		"https://me:p%40ss@Host:8443/app/": {Scheme: HTTPS, User: "me", Password: "p@ss", Host: "Host", Port: 8443, Path: "/app/"},
		"/srv/app":                         {},
		"./a:b":                            {},
		"file:///srv/app":                  {},
		"git://host/app":                   {},
		"ext::sh -c id":                    {},
		"-oProxyCommand=id:app":            {},
		"ssh://me@-host/app":               {},
		"ssh://`id`/app":                   {},
		"host:-app":                        {},
		"ssh://host:99999/app":             {},
		"https://host/a%0ab":               {},
	} {
		got, ok := ParseAddress(text)
		if ok != (want != Address{}) || (ok && got != want) {
			t.Errorf("%s = %#v, %v", text, got, ok)
		}
		if again, _ := ParseAddress(got.WithLogin()); ok && (again != got || strings.Contains(got.String(), "p%40ss")) {
			t.Errorf("%s is written as %s and shown as %s", text, got.WithLogin(), got)
		}
	}
}

func TestNames(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"https://host/app.git", "https://me:token@HOST:443/app/"}: true,
		{"git@host:/app", "ssh://git@host:22/app.git"}:             true,
		{"https://host/app", "https://host/app2"}:                  false,
		{"https://host/app", "http://host/app"}:                    false,
		{"https://host/app", "https://host/app/../other"}:          false,
		{"git@host:app", "root@host:app"}:                          false,
		{"git@host:app", "git@host:/app"}:                          false,
	} {
		a, _ := ParseAddress(pair[0])
		b, _ := ParseAddress(pair[1])
		if a.SameRepository(b) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func TestQuoteMatchesGit(t *testing.T) {
	const alphabet = "a '!\\\"$\né"
	var words []string
	var got strings.Builder
	for _, a := range alphabet {
		for _, b := range alphabet {
			for _, c := range alphabet {
				words = append(words, string([]rune{a, b, c}))
				got.WriteString(" " + Quote(words[len(words)-1]))
			}
		}
	}
	want, err := exec.Command(testenv.Need(t, "git"), append([]string{"rev-parse", "--sq-quote"}, words...)...).Output()
	if err != nil || got.String()+"\n" != string(want) {
		t.Fatalf("got %q, want %q (%v)", &got, want, err)
	}
}

var one, two = strings.Repeat("1", 40), strings.Repeat("2", 40)

func packets(lines ...string) (data []byte) {
	for _, line := range lines {
		data = appendPacket(data, line)
	}
	return append(data, flushPacket...)
}

func TestReadPush(t *testing.T) {
	update := one + " " + two + " refs/heads/main"
	head := packets("shallow "+one+"\n", update+"\x00 report-status side-band-64k", update+"2\n")
	rest := bytes.NewBuffer(append(slices.Clone(head), "PACK"...))
	push, err := ReadPush(rest)
	if err != nil || len(push.Updates) != 2 || push.Updates[1].Ref != "refs/heads/main2" || !bytes.Equal(push.Raw, head) || rest.String() != "PACK" {
		t.Fatalf("got %+v, %v, and left %q", push, err, rest)
	}
	for _, bad := range [][]byte{
		packets("push-cert\x00report-status"), packets(update + "\n" + update), packets(update + "\x00\n" + update), packets(update + " x"),
		packets(strings.ToUpper(strings.Repeat("a", 40)) + update[40:]), packets(one + " " + two + " HEAD"), packets("shallow " + update),
		[]byte("0001"), []byte("0004"), []byte("+005x0000"), head[:len(head)-1], packets(slices.Repeat([]string{update}, 50000)...),
	} {
		if push, err := ReadPush(bytes.NewReader(bad)); err == nil {
			t.Errorf("%.200q was read as %.200v", bad, push.Updates)
		}
	}
}

func TestReadPushWithOptions(t *testing.T) {
	head := slices.Concat(packets(one+" "+two+" refs/heads/main\x00 push-options"), packets("ci.skip", "a b\n"))
	rest := bytes.NewBuffer(append(slices.Clone(head), "PACK"...))
	push, err := ReadPush(rest)
	if err != nil || !slices.Equal(push.Options, []string{"ci.skip", "a b"}) || !bytes.Equal(push.Raw, head) || rest.String() != "PACK" {
		t.Fatalf("got %+v, %v, and left %q", push, err, rest)
	}
}

func TestIsFastForward(t *testing.T) {
	for _, digits := range []int{40, 64} {
		var commits [][]byte
		commit := func(message string, parents ...ObjectID) ObjectID {
			text := []byte("tree " + strings.Repeat("0", digits) + "\n")
			for _, parent := range parents {
				text = fmt.Appendf(text, "parent %s\n", parent)
			}
			commits = append(commits, append(text, "author a\ncommitter c\n"+message...))
			return commitID(commits[len(commits)-1], digits)
		}
		root := commit("\nroot")
		left, right := commit("\nleft", root), commit("\nright", root)
		merge, claims := commit("\nmerge", left, right), commit("parent "+string(left)+"\n\nparent "+string(left), root)
		for u, want := range map[Update]bool{
			{Old: root, New: merge}: true, {Old: right, New: merge}: true, {Old: left, New: right}: false, {Old: merge, New: root}: false,
			{Old: left, New: claims}: false,
		} {
			if u.IsFastForward(commits) != want {
				t.Errorf("%+v: want %v", u, want)
			}
		}
		forged := bytes.Replace(commits[2], []byte(root), []byte(left), 1)
		if (Update{Old: left, New: right}).IsFastForward([][]byte{forged}) {
			t.Error("a commit with a changed parent was believed")
		}
	}
}

func TestIsCommitOrTag(t *testing.T) {
	for text, want := range map[string]bool{
		"tree " + one + "\nparent " + two + "\nauthor a\ncommitter c\n\nmessage": true,
		"object " + one + "\ntype commit\ntag v1\ntagger t\n\n":                  true,
		"tree " + one + "\n\nauthor a\ncommitter c\n":                            false,
		"certificate version 0.1\npusher p\n\n":                                  false,
		"tree " + one + "\nparent " + two + "\n\n":                               false,
		"": false,
	} {
		if IsCommitOrTag([]byte(text)) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func FuzzReadPush(f *testing.F) {
	f.Add(packets(one + " " + two + " refs/heads/main\x00report-status side-band-64k"))
	f.Fuzz(func(t *testing.T, data []byte) {
		push, err := ReadPush(bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, u := range push.Updates {
			if !bytes.HasPrefix(data, push.Raw) || !bytes.Contains(push.Raw, fmt.Appendf(nil, "%s %s %s", u.Old, u.New, u.Ref)) {
				t.Fatalf("%+v is not in %q", u, push.Raw)
			}
		}
		push.Refusal("no")
	})
}

func FuzzObject(f *testing.F) {
	f.Add([]byte("tree " + one + "\nparent " + two + "\nauthor a\ncommitter c\n\nmessage"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if IsCommitOrTag(data) && !bytes.HasPrefix(data, []byte("tree ")) && !bytes.HasPrefix(data, []byte("object ")) {
			t.Fatalf("%q would be signed", data)
		}
		if (Update{Old: ObjectID(two), New: ObjectID(one)}).IsFastForward([][]byte{data}) {
			t.Fatalf("%q was taken for another commit", data)
		}
	})
}

func FuzzParseAddress(f *testing.F) {
	f.Add("[git@host:22]:app")
	f.Add("https://me:secret@host/app")
	f.Fuzz(func(t *testing.T, text string) {
		a, ok := ParseAddress(text)
		if ok && (strings.HasPrefix(a.Destination(), "-") || strings.ContainsAny(a.Host, " \n`$")) {
			t.Fatalf("%q gives ssh %q", text, a.Destination())
		}
	})
}
