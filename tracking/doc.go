// Package tracking runs commands in tmux panes and knows how they ended.
//
//	tracker, err := tracking.New(tracking.Options{StateDir: dir})
//	srv := tracker.Server(tracking.ServerConfig{Name: "default", ...})
//	cmd, err := srv.Submit(ctx, pane, tracking.Request{Text: "go test ./..."})
//	cmd, err = srv.Wait(ctx, cmd.ID, tracking.WaitOptions{Timeout: time.Minute})
//	out, err := tracker.Output(cmd.ID)
//
// All that a pane prints goes through tmux's pipe-pane into its spool, a ring
// of files that fills whether or not this program runs. Hooks in the pane's
// shell print invisible markers into that same stream, so a command's start,
// output, end and exit code are read in the order in which they happened.
//
// Each command has a record on disk, locked by the process that drives it. A
// record names the command before it in its pane, which makes the queue, and
// whoever finds an unfinished record unlocked carries on from it.
//
// The markers' key is known to the shell. It stops accidents, such as printing
// an old spool, and not a command that sets out to forge its own result.
package tracking
