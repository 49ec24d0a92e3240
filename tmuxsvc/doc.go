// Package tmuxsvc drives one tmux server over a lasting control-mode
// connection. It is the only package that knows tmux's syntax.
//
//	srv := tmuxsvc.New(tmuxsvc.Config{Starter: spawn.Local{}, Socket: path})
//	defer srv.Close()
//	screen, err := srv.Capture(ctx, "build:0.1", tmuxsvc.CaptureOptions{})
//
// The connection is made on first use, and again after it ends. A control
// client has to be attached to a session, so a server with none has no
// connection, and calls fail with [ErrNoServer] until one creates a session.
//
// When adding a command, note that one that blocks (wait-for, run-shell)
// stalls every caller; display-message answers for some other pane when its
// target is missing; and names, titles and directories are expanded as formats,
// so users' text must reach them through an option.
package tmuxsvc
