package gitrepo

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// repository runs a script with git's own defaults in a new directory, which it returns.
func repository(t *testing.T, script string) string {
	t.Helper()
	testenv.Need(t, "git")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return cmd.Dir
}

const addFiles = `mkdir -p dir/deep; for name in a dir/ab 'dir/a b' dir/deep/é; do echo "$name" >"$name"; done; git add -A; `

func TestEveryKindOfIndex(t *testing.T) {
	for name, script := range map[string]string{
		"version 2":      `git init -q; ` + addFiles,
		"extended flags": `git init -q; ` + addFiles + `git update-index --skip-worktree a`,
		"version 4":      `git init -q; ` + addFiles + `git update-index --index-version 4`,
		"split":          `git init -q; ` + addFiles + `git update-index --split-index`,
		"SHA-256":        `git init -q --object-format=sha256; ` + addFiles,
	} {
		dir := repository(t, script)
		entries, err := readIndex(dir + "/.git")
		if got := strings.Join(slices.Sorted(maps.Keys(entries)), ","); err != nil || got != "a,dir/a b,dir/ab,dir/deep/é" {
			t.Errorf("%s: %s, %v", name, got, err)
		}
		entry := entries["dir/ab"]
		if !entry.hasStatOf(dir+"/dir/ab") || !entry.hasContentOf(dir+"/dir/ab") || entry.hasStatOf(dir+"/a") || entry.hasContentOf(dir+"/a") {
			t.Errorf("%s: the entry does not match exactly its own file", name)
		}
	}
}

func TestADamagedIndexNamesNothingOutside(t *testing.T) {
	var valid [][]byte
	for _, version := range []string{"2", "4"} {
		data, err := os.ReadFile(repository(t, `git init -q; `+addFiles+`git update-index --index-version `+version) + "/.git/index")
		if err != nil {
			t.Fatal(err)
		}
		valid = append(valid, data)
	}
	testenv.Property(t, func(t *rapid.T) {
		data := slices.Clone(rapid.SampledFrom(valid).Draw(t, "index"))
		for range rapid.IntRange(1, 4).Draw(t, "changes") {
			copy(data[rapid.IntRange(0, len(data)-1).Draw(t, "at"):], rapid.SampledFrom([]string{"\x00", "\xff\xff", "/", "../", "\x80"}).Draw(t, "bytes"))
		}
		entries := index{}
		entries.add(data[:rapid.IntRange(len(data)/2, len(data)).Draw(t, "length")], 20)
		for name := range entries {
			if strings.HasPrefix(name, "/") || strings.HasPrefix(name, "../") {
				t.Fatalf("an entry is named %q", name)
			}
		}
	})
}

func TestGitReadsBackWhatWeWrite(t *testing.T) {
	testenv.Need(t, "git")
	testenv.Property(t, func(t *rapid.T) {
		settings := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Setting {
			return Setting{
				rapid.StringMatching(`[ab](\.[aB. "\\\]#]{0,5})?\.[a-c]`).Draw(t, "key"),
				rapid.StringMatching(`[a é"\\#;=\[\t\n]{0,8}`).Draw(t, "value"),
			}
		}), 1, 8).Draw(t, "settings")
		if got, err := askGit(string(FormatConfig(settings))); err != nil || !slices.Equal(got, settings) {
			t.Fatalf("%q became %q, %v", settings, got, err)
		}
	})
}

func askGit(config string) (settings []Setting, err error) {
	git := exec.Command("git", "config", "--file", "-", "--null", "--list")
	git.Stdin = strings.NewReader(config)
	listing, err := git.Output()
	for entry := range strings.FieldsFuncSeq(string(listing), func(r rune) bool { return r == 0 }) {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		settings = append(settings, Setting{key, value})
	}
	return settings, err
}

func TestWeReadConfigurationAsGitDoes(t *testing.T) {
	testenv.Need(t, "git")
	parts := []string{
		"[a]", "[A.b]", `[a "B c"]`, `[a "\"]"]`, "[", "]", "\n", "\n", "\r\n", "\r", "\t", " ", "k", "\nKey-1 = ", "\nk=", "=", "v", `"`, `"x y"`,
		"\\\n", "\\\r\n", `\n`, `\`, `\"`, "#", ";", "é",
	}
	// Git before 2.45 turns each blank within a value into a space.
	spaced := func(settings []Setting) string {
		return strings.NewReplacer(`\t`, " ", `\r`, " ").Replace(fmt.Sprintf("%q", settings))
	}
	testenv.Property(t, func(t *rapid.T) {
		for range 4 {
			config := "[s]\nk=" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 10).Draw(t, "parts"), "")
			want, wantErr := askGit(config)
			got, err := ParseConfig([]byte(config))
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("%q: we say %v, and git says %v", config, err, wantErr)
			}
			if err == nil && spaced(got) != spaced(want) {
				t.Fatalf("%q: we read %q, and git reads %q", config, got, want)
			}
		}
	})
}

func TestNoTokenEntersAsPartOfAnotherValue(t *testing.T) {
	settings, err := ParseConfig([]byte("[user]\rname = A\r[github]\rtoken = canary\r"))
	if err != nil || len(settings) != 1 {
		t.Fatalf("%q, %v", settings, err)
	}
	if kept, ok := settings[0].WithoutCredentials(); ok {
		t.Errorf("kept %q", kept)
	}
}

func TestWeReadBooleansAsGitDoes(t *testing.T) {
	values := []string{"true", "yes", "On", "1", "-2", "1k", "false", "NO", "off", "", "0", "00", "0x0", "0k"}
	dir := repository(t, `i=0; for value in '`+strings.Join(values, "' '")+`'; do
		mkdir $i; printf '[core]\nbare = %s\n' "$value" >$i/config; git config -f $i/config --bool core.bare >$i/answer; i=$((i+1))
	done`)
	for i, value := range values {
		gitDir := dir + "/" + strconv.Itoa(i)
		if _, bare := configuredWorkTree(gitDir); strconv.FormatBool(bare) != readLine(gitDir+"/answer") {
			t.Errorf("core.bare = %q reads as %t", value, bare)
		}
	}
}
