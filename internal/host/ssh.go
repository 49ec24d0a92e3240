package host

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// SSH is a tmux server on another machine.
type SSH struct {
	bare
	client *ssh.Client
	target ssh.Target
}

func openSSH(ctx context.Context, opts *Options, a Address) (Host, error) {
	s := opts.Settings
	target := ssh.Target{Destination: a.host, Options: s.SSHOptions}
	if a.host == s.SSH {
		target.Options = slices.Concat(s.OwnSSHOptions, s.SSHOptions)
	}
	client, err := ssh.New(target)
	if err != nil {
		return nil, err
	}
	cfg := Config{Address: a}
	cfg.Starter, cfg.Tmux.Socket, cfg.RemoteTemp = client, a.socket, s.RemoteTmpDir
	if s.ShellAsked {
		cfg.Shell = path.Base(s.Shell)
	}
	// A host that has the workspace at the same path works in it.
	err = spawn.Run(ctx, client, []string{"test", "-d", s.Workspace}, nil, nil)
	_, absent := errors.AsType[*spawn.ExitError](err)
	if err == nil {
		cfg.Tmux.Dir = s.Workspace
	} else if !absent {
		return nil, errors.Join(err, client.Close())
	}
	return &SSH{bare{opts, cfg}, client, target}, nil
}

// Info implements [Host].
func (h *SSH) Info() Info {
	attach := shellquote.Line(h.config.Tmux.AttachArgv()...)
	return h.info(shellquote.Line(slices.Concat([]string{"ssh", "-t"}, h.target.Options, []string{"ssh://" + h.target.Destination, attach})...))
}

// Files implements [Host].
func (h *SSH) Files() buffers.Files {
	return buffers.Remote(h.client, h.fileRules(h.config.RemoteTemp, "."))
}

// OwnPane implements [Host].
func (*SSH) OwnPane() (tmuxsvc.PaneID, bool) { return tmuxsvc.PaneID{}, false }

// Close implements [Host].
func (h *SSH) Close() { _ = h.client.Close() }

// IsUnreachable reports whether an error is a failure to connect to a host.
func IsUnreachable(err error) bool {
	_, failed := errors.AsType[*ssh.ConnectError](err)
	return failed
}
