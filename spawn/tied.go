package spawn

import (
	"context"
	"fmt"
	"os"
	"syscall"
)

// watchScript kills its own process group after its input has ended. A pipe that only we hold tells of
// our death on every system, and even after SIGKILL. In bash, TMOUT would end the read.
const watchScript = `unset TMOUT; read -r line; sleep "$0"; kill -s KILL 0`

// tiedProcess shares its process group with a shell that runs [watchScript]. By its id alone,
// the shell could kill a later process that got the same id.
type tiedProcess struct {
	localProcess
	watcher  localProcess
	lifeline *os.File
}

func startTied(ctx context.Context, c Command) (Process, error) {
	theirs, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p, err := startLocal(ctx, c, syscall.SysProcAttr{Setpgid: true})
	if err != nil {
		_ = lifeline.Close()
		return nil, err
	}
	watch := Command{Argv: []string{"/bin/sh", "-c", watchScript, fmt.Sprint(TiedGrace.Seconds())}, Dir: "/", Stdin: theirs}
	watcher, err := startLocal(ctx, watch, syscall.SysProcAttr{Setpgid: true, Pgid: p.cmd.Process.Pid})
	if err != nil {
		p.Kill()
		_, _ = p.Wait(), lifeline.Close()
		return nil, err
	}
	return tiedProcess{p, watcher, lifeline}, nil
}

func (p tiedProcess) Wait() error {
	err := p.localProcess.Wait()
	p.watcher.Kill()
	_, _ = p.watcher.Wait(), p.lifeline.Close()
	return err
}
