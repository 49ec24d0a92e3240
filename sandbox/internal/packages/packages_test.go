package packages

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]Request{
		"apt-get install -y jq": {Action: Install, Names: []string{"jq"}},
		"apt-get -yqq install --no-install-recommends g++ libc6-dev": {Action: Install, Names: []string{"g++", "libc6-dev"}, NoRecommends: true, Quiet: 2},
		"apt-get update -q=2":                             {Action: Update, Names: []string{}, Quiet: 2},
		"apt-get remove --purge --auto-remove python3.11": {Action: Purge, Names: []string{"python3.11"}},
		"apt-get autoremove -y":                           {Action: Autoremove, Names: []string{}},
		"apk add --no-cache -U cmd:cc py3-pip":            {Action: Install, Names: []string{"cmd:cc", "py3-pip"}, Refresh: true},
		"apk --quiet del --purge jq":                      {Action: Remove, Names: []string{"jq"}, Quiet: 1},
	} {
		words := strings.Fields(line)
		m := Manager(words[0])
		if got, err := m.Parse(words[1:]); err != nil || !reflect.DeepEqual(got, want) || !m.Changes(words[1:]) {
			t.Errorf("%s gave %+v, %v", line, got, err)
		}
	}
	for _, line := range []string{
		"apt-get install", "apt-get install ./x", "apt-get install x.deb", "apt-get install x=1", "apt-get install x/sid", "apt-get install bash-",
		"apt-get install x:i386", "apt-get install lib*", "apt-get install ~i", "apt-get -o A=b install x", "apt-get install -t sid x", "apt-get update x",
		"apt-get upgrade", "apk add x.apk", "apk add !bash", "apk add x@edge", "apk add -X url x", "apk add --allow-untrusted x", "apk add -- --root=/",
		"apk add " + strings.Repeat("x ", maxNames+1),
	} {
		words := strings.Fields(line)
		m := Manager(words[0])
		if got, err := m.Parse(words[1:]); err == nil || !m.Changes(words[1:]) {
			t.Errorf("%.50s gave %+v, %v", line, got, err)
		}
	}
	for _, line := range []string{"apt-get --version", "apt-get search install", "apt-get install -s x", "apk -X add info", "apk"} {
		if words := strings.Fields(line); Manager(words[0]).Changes(words[1:]) {
			t.Errorf("%s counts as a change", line)
		}
	}
}

func TestParseSudo(t *testing.T) {
	for line, want := range map[string]sudoCall{
		"-En -u root A=b env C=d apt install x": {env: []string{"A=b", "C=d"}, argv: []string{"apt", "install", "x"}},
		"--preserve-env=PATH -- env":            {argv: []string{"env"}},
		"-iu postgres psql a=b":                 {user: "postgres", shell: true, argv: []string{"psql", "a=b"}},
		"--user=sam id":                         {user: "sam", argv: []string{"id"}},
		"-v":                                    {argv: []string{}},
	} {
		if got, err := parseSudo(strings.Fields(line)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("sudo %s gave %+v, %v", line, got, err)
		}
	}
	for _, line := range []string{"", "-u", "-R / id", "--chroot=/ id"} {
		if got, err := parseSudo(strings.Fields(line)); err == nil {
			t.Errorf("sudo %s gave %+v", line, got)
		}
	}
}

func TestDatabases(t *testing.T) {
	dpkg := "Package: a\nStatus: install ok installed\nProvides: b (= 1), c\n\nPackage: d\nStatus: deinstall ok config-files\n\nPackage: e\nStatus: install ok half-installed\n"
	for _, got := range [][]string{Apt.parseDatabase(dpkg), Apk.parseDatabase("C:x\nP:a\np:b=1\n\nP:c\n\n"), worldNames([]byte("a\nb>=1\nc@edge\n"))} {
		if !slices.Equal(got, []string{"a", "b", "c"}) {
			t.Errorf("names = %q", got)
		}
	}
	added, upgraded := unfinished("a installed 1\nb unpacked \nc:amd64 half-configured \nd triggers-pending 1\n")
	if !slices.Equal(added, []string{"b", "c:amd64"}) || upgraded {
		t.Errorf("added = %q, upgraded = %t", added, upgraded)
	}
	if added, upgraded := unfinished("a unpacked 1\n"); added != nil || !upgraded {
		t.Errorf("during an upgrade, added = %q, upgraded = %t", added, upgraded)
	}
}

func FuzzOnlyNamesReachTheManager(f *testing.F) {
	f.Add("-E A=b apt-get -qq install -y jq g++")
	f.Add("apk add --no-cache cmd:cc ./x.apk")
	f.Fuzz(func(t *testing.T, line string) {
		call, err := parseSudo(strings.Split(line, " "))
		if err != nil || len(call.argv) == 0 {
			return
		}
		for _, m := range []Manager{Apt, Apk} {
			r, err := m.Parse(call.argv[1:])
			if err != nil {
				continue
			}
			args := m.arguments(r)
			if args[0] == "" || !slices.Equal(args[slices.Index(args, "--")+1:], r.Names) {
				t.Fatalf("%+v gave %q", r, args)
			}
			for _, name := range r.Names {
				if strings.ContainsAny(name, "/=*?~@! \n\x00") || strings.Trim(name, "-.") != name {
					t.Fatalf("%q passed for a name", name)
				}
			}
		}
	})
}

func TestCheckRemoval(t *testing.T) {
	original, installed := []string{"base"}, []string{"base", "extra", "g++"}
	for name, isAllowed := range map[string]bool{"extra": true, "g++": true, "base": false, "rival+": false} {
		if err := (Request{Action: Remove, Names: []string{name}}).CheckRemoval(original, installed); (err == nil) != isAllowed {
			t.Errorf("removing %s gives %v", name, err)
		}
	}
}
