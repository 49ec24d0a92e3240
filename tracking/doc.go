// Package tracking runs commands in tmux panes and knows how they ended.
//
//	tracker, err := tracking.New(tracking.Options{StateDir: dir})
//	srv := tracker.Server(tracking.ServerConfig{Name: "default", ...})
//	cmd, err := srv.Submit(ctx, pane, tracking.Request{Text: "go test ./..."})
//	cmd, err = srv.Wait(ctx, cmd.ID, tracking.WaitOptions{Timeout: time.Minute})
//	out, err := tracker.Output(cmd.ID)
//
// All that a pane prints goes into its spool (internal/spool). Hooks in its shell
// print invisible markers into the same stream (internal/shell), so a command's
// start, output, end and exit code are read in the order in which they happened.
//
// Each unfinished command has one driver (driver.go), which alone changes its status
// and types into its pane, as the state machine in internal/lifecycle decides. A wait
// only observes. The command's record (internal/store) names its driver, and when
// that one's process has ended or is suspended, another takes over (job.go).
//
// The shell knows the key in the markers. It stops accidents, such as printing an
// old spool, and not a command that sets out to forge its own result.
package tracking
