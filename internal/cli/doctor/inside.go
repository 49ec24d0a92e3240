package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// checkInside compares a new sandbox on this workspace with the user's own terminal.
func (e *examination) checkInside(ctx context.Context) {
	spec := e.settings.SandboxSpec("doctor-" + strings.ToLower(rand.Text()[:8]))
	spec.Limits, spec.MaxSandboxes = sandbox.Limits{}, 0
	box, err := sandbox.Open(ctx, spec)
	if err != nil {
		e.fail("programs", err, "")
		return
	}
	defer func() { _ = box.Stop(context.WithoutCancel(ctx), true) }() // a later sweep clears what is left

	omissions := box.Omissions()
	for _, o := range omissions {
		e.warn("left out", o.What+": "+o.Why, o.Fix)
	}
	if len(omissions) == 0 {
		e.ok("left out", "none of your settings")
	}
	if e.settings.Image != "" {
		e.ok("programs", "those of %s, in place of this machine's", e.settings.Image)
		return
	}
	user := findPrograms(box.Spec())
	for _, o := range omissions {
		maps.DeleteFunc(user.programs, func(_, path string) bool { return path == o.What })
	}
	differences, err := user.compareFiles(ctx, box)
	if err != nil {
		e.fail("programs", err, "")
		return
	}
	differences = slices.Concat(differences, user.compareVersions(ctx, box), user.missingInRunning(box))
	for _, d := range differences {
		e.warn("programs", d.detail, d.fix)
	}
	if len(differences) == 0 {
		e.ok("programs", "%d on your PATH are the same inside", len(user.programs))
	}
}

type difference struct{ detail, fix string }

// userPath is the part of the user's PATH that no sandbox can have written.
type userPath struct {
	dirs []string
	// programs maps each name to the path that is found first.
	programs map[string]string
}

func findPrograms(spec sandbox.Spec) userPath {
	u := userPath{programs: map[string]string{}}
	shadowed := map[string]bool{}
	for _, dir := range filepath.SplitList(spec.UserEnv()["PATH"]) {
		dir = paths.From(spec.Workspace, dir)
		entries, _ := os.ReadDir(dir)
		trusted := true
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if spec.Controls(paths.Resolve(path)) {
				trusted, shadowed[entry.Name()] = false, true
			}
			if !shadowed[entry.Name()] && !paths.IsDir(path) && unix.Access(path, unix.R_OK|unix.X_OK) == nil {
				u.programs[entry.Name()], shadowed[entry.Name()] = path, true
			}
		}
		if trusted && !spec.Controls(paths.Resolve(dir)) {
			u.dirs = append(u.dirs, dir)
		}
	}
	return u
}

// findDiffering prints each of its arguments that cannot be read, or is not what its name finds.
// It uses only builtins, since a PATH has thousands of programs.
const findDiffering = `IFS=:; set -f
for path; do
	for dir in $PATH; do
		found=$dir/${path##*/}
		[ -x "$found" ] && [ ! -d "$found" ] && break
	done
	{ [ "$found" -ef "$path" ] && true <"$path"; } 2>/dev/null || printf '%s\0' "$path"
done`

func (u userPath) compareFiles(ctx context.Context, box *sandbox.Sandbox) (differences []difference, err error) {
	for batch := range slices.Chunk(slices.Sorted(maps.Values(u.programs)), 500) {
		var out bytes.Buffer
		if err := spawn.Run(ctx, box, append([]string{"/bin/sh", "-c", findDiffering, "sh"}, batch...), nil, &out); err != nil {
			return nil, fmt.Errorf("look for the programs inside: %w", err)
		}
		for path := range strings.FieldsFuncSeq(out.String(), func(r rune) bool { return r == 0 }) {
			delete(u.programs, filepath.Base(path))
			differences = append(differences, difference{
				path + " is missing inside, or another program has its name", "add " + paths.Real(path) + ":ro to TMUX_MCP_MOUNTS",
			})
		}
	}
	return differences, nil
}

// toolchains are the programs that are often shims, and that are known to do nothing but print their version.
var toolchains = []string{
	"node --version", "npm --version", "pnpm --version", "yarn --version", "deno --version", "bun --version", "python3 --version",
	"python --version", "uv --version", "go version", "cargo --version", "rustc --version", "ruby --version", "java -version",
}

// compareVersions runs each toolchain in /, since outside it must not obey a file that a sandbox can write.
func (u userPath) compareVersions(ctx context.Context, box *sandbox.Sandbox) (differences []difference) {
	version := func(where spawn.Starter, script string) (line string, ok bool) {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		var out bytes.Buffer
		err := spawn.Run(ctx, where, []string{"/bin/sh", "-c", "cd / && " + script + " 2>&1", "sh", strings.Join(u.dirs, ":")}, nil, &out)
		line, _, _ = strings.Cut(strings.TrimSpace(out.String()), "\n")
		return line, err == nil
	}
	for _, command := range toolchains {
		name, _, _ := strings.Cut(command, " ")
		path := u.programs[name]
		// The distribution's own are never shims.
		if !slices.Contains(u.dirs, filepath.Dir(path)) || paths.Real(filepath.Dir(path)) == "/usr/bin" {
			continue
		}
		outside, works := version(spawn.Local{}, `PATH=$1 `+command)
		if !works {
			continue
		}
		if inside, _ := version(box, command); inside != outside {
			differences = append(differences, difference{
				fmt.Sprintf("`%s` gives %q outside and %q inside", command, outside, inside),
				"add what " + path + " reads to TMUX_MCP_MOUNTS, or its variables to TMUX_MCP_PASS_ENV",
			})
		}
	}
	return differences
}

// missingInRunning finds what the workspace's own sandbox lacks because it started before that was installed.
func (u userPath) missingInRunning(fresh *sandbox.Sandbox) []difference {
	spec := fresh.Spec()
	running, err := sandbox.Find(spec.StateDir, sandbox.DefaultName(spec.Workspace))
	if err != nil {
		return nil
	}
	defer running.Close()
	var names []string
	for name, path := range u.programs {
		if fresh.Shows(path) && !running.Shows(path) {
			names = append(names, name)
		}
	}
	if len(names) == 0 || !running.Running() {
		return nil
	}
	slices.Sort(names)
	return []difference{{
		fmt.Sprintf("the running sandbox %s lacks %d that a new one has: %s", running.Name(), len(names), strings.Join(names[:min(len(names), 10)], ", ")),
		"run `tmux-mcp restart`",
	}}
}
