package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const restorePath = "PATH=${SANDBOX_PATH:-$PATH}\n"

// rcFiles start a new home off. From then on they are the sandbox's own.
var rcFiles = [][2]string{
	{".profile", restorePath + "if [ -n \"$BASH_VERSION\" ] && [ -f ~/.bashrc ]; then . ~/.bashrc; fi\n"},
	{".bashrc", "PS1='\\W \\$ '\n"},
	{".zprofile", restorePath},
	// Without one, zsh opens with a questionnaire.
	{".zshrc", "PS1='%1~ %# '\n"},
}

// furnishHome gives a home the files that it lacks.
func furnishHome(ctx context.Context, home, workspace string) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	// O_EXCL follows no link that an earlier sandbox left here.
	create := func(name, text string) error {
		file, err := os.OpenFile(filepath.Join(home, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			if os.IsExist(err) || os.IsPermission(err) {
				return nil
			}
			return err
		}
		defer file.Close()
		_, err = file.WriteString(text)
		return err
	}
	for _, rc := range rcFiles {
		if err := create(rc[0], rc[1]); err != nil {
			return err
		}
	}
	if exists(filepath.Join(home, ".gitconfig")) {
		return nil
	}
	return create(".gitconfig", gitConfig(ctx, workspace))
}

// gitConfig carries over git's name and email, and nothing else of its settings.
func gitConfig(ctx context.Context, workspace string) string {
	ctx, cancel := context.WithTimeout(ctx, patience/3)
	defer cancel()
	// In the workspace for the sake of includeIf; --global keeps its own config out.
	git := exec.CommandContext(ctx, "git", "config", "--global", "--includes", "--null", "--get-regexp", `^user\.(name|email)$`)
	git.Dir = workspace
	listing, _ := git.Output()
	values := map[string]string{}
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		values[key] = value
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	return fmt.Sprintf("[user]\n\tname = \"%s\"\n\temail = \"%s\"\n[safe]\n\tdirectory = *\n",
		quote(cmp.Or(values["user.name"], "tmux-mcp agent")), quote(cmp.Or(values["user.email"], "agent@sandbox.invalid")))
}
