// Package explain tells from a command's output that the sandbox made it fail.
//
// A message alone is never enough, since the same words appear outside. Each rule
// also checks that this sandbox really stops what the message is about.
package explain

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// Command is one that has ended.
type Command struct {
	Text string
	// Dirs are where it started and where it ended.
	Dirs     []string
	ExitCode int
	// Output is all of its output, or the start and the end of that.
	Output string
}

// Sandbox is what the rules check a message against.
type Sandbox struct {
	state.Record
	Dir state.Dir
	// User is the user's environment.
	User spec.Env
	// Settings are those that were left out of the home.
	Settings []spec.Omission
}

// failure is one line of a command's output.
type failure struct {
	Sandbox
	Command
	line string
}

// rule explains the lines that have one of its phrases, which are in lower case.
type rule struct {
	phrases []string
	// note returns "" if the sandbox is not the cause.
	note func(failure) string
	// evenIfOK says that the rule applies at exit code 0 too, as in a pipeline.
	evenIfOK bool
}

var rules = []rule{
	{[]string{"sudo:", "doas:", "su:"}, failure.privilege, false},
	{[]string{"docker daemon", "docker api"}, failure.docker, false},
	{[]string{"could not sign outside the sandbox"}, failure.signing, false},
	{[]string{"not a git repository"}, failure.repository, false},
	{[]string{"(publickey", "host key verification failed", "could not read username", "e401", "eneedauth", "401 unauthorized"}, failure.credentials, false},
	{[]string{"could not resolve", "network is unreachable", "name resolution", "eai_again", "dial tcp"}, failure.network, false},
	{[]string{"unshare failed", "new namespace", "no usable sandbox", "changing ownership"}, failure.systemCall, false},
	{[]string{"command not found", ": not found", "unknown command"}, failure.program, false},
	{[]string{"read-only file system", "permission denied", "no such file", "cannot open", "can't open", "failed to read", "nonexistent"}, failure.fileOrProgram, true},
}

// MayApply reports, cheaply, whether [Sandbox.Notes] could find anything.
func MayApply(c Command) bool {
	lower := strings.ToLower(c.Output)
	return c.ExitCode != 0 || slices.ContainsFunc(rules, func(r rule) bool { return r.evenIfOK && containsAny(lower, r.phrases...) })
}

// Notes returns a sentence or two for each way, up to two, in which the sandbox made a command fail.
func (s Sandbox) Notes(c Command) (notes []string) {
	const maxNotes, maxLine = 2, 1000
	checksLeft := 50 // each costs system calls
	add := func(note string) {
		if checksLeft--; note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	for line := range strings.Lines(c.Output) {
		if checksLeft <= 0 || len(notes) == maxNotes {
			return notes
		}
		f := failure{s, c, strings.TrimSpace(line[:min(len(line), maxLine)])}
		lower := strings.ToLower(f.line)
		for _, r := range rules {
			applies := r.evenIfOK || c.ExitCode != 0
			if applies && containsAny(lower, r.phrases...) {
				add(r.note(f))
				break
			}
		}
	}
	if len(notes) < maxNotes && c.ExitCode != 0 {
		add(failure{s, c, c.Text}.packageManager(notes))
	}
	if len(notes) == 0 && c.ExitCode != 0 {
		add(failure{s, c, c.Text}.socket())
	}
	return notes
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (f failure) privilege() string {
	refused := containsAny(f.line, "no new privileges", "owned by uid", "effective uid", "unable to", "cannot set", "PERM_", "not permitted", "not found")
	if !refused || !containsAny(" "+f.line, " sudo:", " doas:", " su:") || !containsAny(f.Text, "su", "doas") {
		return ""
	}
	return "The sandbox gives no privileges, so sudo does not work. " + f.Packages.Advice("")
}

func (f failure) docker() string {
	socket := strings.TrimPrefix(cmp.Or(f.User["DOCKER_HOST"], "/var/run/docker.sock"), "unix://")
	for word := range strings.FieldsSeq(f.line) {
		if path, ok := strings.CutPrefix(strings.TrimRight(word, ".:;,"), "unix://"); ok {
			socket = path
		}
	}
	if !containsAny(f.line, "connect") || !strings.HasPrefix(socket, "/") || f.View.Reaches(paths.Resolve(socket)) {
		return ""
	}
	return "The sandbox cannot reach Docker, which would be a way out of it. Ask the user to run this outside."
}

func (f failure) repository() string {
	inWorkspace := slices.ContainsFunc(f.Dirs, func(dir string) bool { return paths.Within(paths.Real(dir), f.Spec.Workspace) })
	for _, o := range f.Omissions {
		if inWorkspace && strings.HasPrefix(o.What, "the git repository") {
			return omissionNote(o)
		}
	}
	return ""
}

func omissionNote(o spec.Omission) string {
	return fmt.Sprintf("The sandbox does not open %s, because %s. The user can %s.", o.What, o.Why, o.Fix)
}

func (f failure) credentials() string {
	left := slices.ContainsFunc(f.Settings, func(o spec.Omission) bool { return o.Why == home.WhyCredential })
	if containsAny(f.line, "publickey", "Host key") {
		ssh := paths.Resolve(f.User["HOME"] + "/.ssh")
		left = paths.IsDir(ssh.Real) && !f.View.Shows(ssh.Real)
	}
	if !left || strings.Contains(f.Output, "ssh ran outside the sandbox") {
		return ""
	}
	if f.Spec.Git.IsOn() && strings.Contains(f.Text, "git") && containsAny(f.line, "publickey", "Host key", "could not read Username") {
		return "The user's credentials stay outside the sandbox, and git uses them only for the remotes that the user has set. They can run `git remote add` outside, with a name that the sandbox has not used."
	}
	return "The user's credentials stay outside the sandbox. Ask them to run this outside, or to name a token and its host in TMUX_MCP_SECRETS."
}

func (f failure) signing() string {
	if !f.Spec.Git.IsOn() {
		return ""
	}
	return "The user's git signs commits, and their key is locked or missing. Ask them to unlock it, as by signing something outside, and then try again."
}

func (f failure) network() string {
	ownServer := strings.Contains(f.line, "refused") && !strings.Contains(f.line, "lookup")
	notAHost := strings.Contains(f.line, "ould not resolve") && !strings.Contains(f.line, "resolve host")
	// With an allowlist, the keeper already reports each refusal with its reason.
	if !f.Spec.Network.IsNone() || ownServer || notAHost {
		return ""
	}
	return "The sandbox has no network. The user sets TMUX_MCP_NETWORK."
}

func (f failure) systemCall() string {
	// For an ordinary user, chown would fail outside the sandbox too.
	if strings.Contains(f.line, "ownership") && os.Geteuid() != 0 {
		return ""
	}
	return "The sandbox forbids new namespaces, mounts and giving files to other users. Turn off the program's own sandbox (--no-sandbox), or ask the user to run this outside."
}

// program explains a command that is not on the sandbox's PATH, though perhaps on the user's.
func (f failure) program() string {
	for _, word := range strings.FieldsFunc(f.line, isSeparator) {
		if strings.Contains(word, "/") || !containsAny(f.line, word+": ", "found: "+word, "command: "+word) {
			continue
		}
		for dir := range strings.SplitSeq(f.User["PATH"], ":") {
			info, err := os.Stat(dir + "/" + word)
			if err != nil || info.IsDir() || info.Mode()&0o111 == 0 || !strings.HasPrefix(dir, "/") {
				continue
			}
			if f.isVisible(dir+"/"+word) || f.Spec.Image.Root != "" {
				break
			}
			return fmt.Sprintf("%s/%s is on the user's PATH and not visible in the sandbox. `tmux-mcp doctor` tells them why; if it is new, `tmux-mcp restart` brings it in.", dir, word)
		}
	}
	return cmp.Or(f.file(), f.missingProgram())
}

// socket looks at the command's own words, since few programs name a socket that they cannot reach.
func (f failure) socket() string {
	if !containsAny(strings.ToLower(f.Output), "connect", "no such file", "permission denied") {
		return ""
	}
	for _, path := range f.paths() {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Type() == fs.ModeSocket && !f.isVisible(path) {
			return hiddenNote(path)
		}
	}
	return ""
}
