package tracking

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"strings"
	"time"
)

// adoptLimit is how long a shell is given to answer, far away or on a busy machine.
const adoptLimit = 5 * time.Second

// adopt types hooks into the shell at whose prompt a has found the pane.
func (p *pane) adopt(ctx context.Context, a activity) error {
	p.adopting.Lock()
	defer p.adopting.Unlock()
	if v := p.look(""); v.printed != a.id.printed {
		return nil // the pane has moved on, perhaps by another's adopting it
	}
	f, near := shellFamilies[a.program]
	if near && !p.site.apart {
		if err := p.site.install(); err != nil {
			return err
		}
		if ok, err := p.hook(ctx, f.freshLine()+p.sourceLine(f)); ok || err != nil {
			return err
		}
		// It runs as another user or under another root; see that it still waits.
		if again := p.activity(ctx); again.prompt == notAShell {
			return p.unanswered(a)
		}
	}
	var err error
	if !near {
		if f, err = p.askFamily(ctx, a); err != nil {
			return err
		}
	}
	if ok, err := p.hook(ctx, p.typedHooks(f)); ok || err != nil {
		return err
	}
	return p.unanswered(a)
}

func (p *pane) unanswered(a activity) error {
	return fmt.Errorf("%s in pane %s looked like a shell at its prompt, but did not answer as one", a.program, p.id)
}

// hook types input, and reports whether a new shell then spoke up.
func (p *pane) hook(ctx context.Context, input string) (bool, error) {
	before := p.look("").shell.token
	if err := p.input(ctx, input); err != nil {
		return false, err
	}
	_, ok := p.await(ctx, "", adoptLimit, func(v *view) bool {
		return v.ended() || v.shell.token != before && v.shell.token != ""
	})
	return ok, context.Cause(ctx)
}

// assignments sets the variables that the hooks read, as a line's start.
func (f family) assignments(pairs ...string) string {
	var line strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		format := " __tm_%s=%s;"
		if f == fish {
			format = " set -g __tm_%s %s;"
		}
		fmt.Fprintf(&line, format, pairs[i], f.quote(pairs[i+1]))
	}
	return line.String()
}

func (p *pane) sourceLine(f family) string {
	// Only a shell that is the pane's own process has to outlive an exit.
	line := f.assignments("base", p.site.base(p.key), "hooks", path.Join(p.site.dir, scriptsDir()),
		"nonce", rand.Text()[:6], "root", fmt.Sprint(p.known().PID))
	if f == fish {
		return line + " source $__tm_hooks/hooks.fish\n"
	}
	return line + ` . "$__tm_hooks/hooks.` + string(f) + "\"\n"
}

// typedHooks spells out the hooks for a shell that cannot read our files.
func (p *pane) typedHooks(f family) string {
	reset, run := " __tm_more=\n", ` eval "$(printf %%b "$__tm_more"%s)"`
	if f == fish {
		reset, run = " set -g __tm_more ''\n", ` printf %%b "$__tm_more"%s | source`
	} else {
		f = posix
	}
	var code strings.Builder
	for line := range strings.Lines(script("hooks." + string(f))) {
		if line = strings.TrimLeft(line, " \t"); line != "\n" && line[0] != '#' {
			code.WriteString(line)
		}
	}
	return f.freshLine() + reset + f.typed(code.String(), "", func(word string) string {
		return f.assignments("base", string(p.key), "nonce", rand.Text()[:6], "root", "") + fmt.Sprintf(run, word)
	})
}

// askFamily tells fish from the others, with a line that all of them can run:
// only fish reads two backslashes in single quotes as one.
func (p *pane) askFamily(ctx context.Context, a activity) (family, error) {
	before := p.look("").answer
	line := fmt.Sprintf(` printf '\033]7770;%%s;%s;;%d;;;%%s\007' %s '\\'`+"\n", markHello, before.n+1, p.key)
	if err := p.input(ctx, posix.freshLine()+line); err != nil {
		return "", err
	}
	v, ok := p.await(ctx, "", adoptLimit, func(v *view) bool { return v.answer.n > before.n })
	switch {
	case !ok:
		return "", p.unanswered(a)
	case v.answer.cwd == `\`:
		return fish, nil
	}
	return posix, nil
}
