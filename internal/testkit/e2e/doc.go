// Package e2e drives the built binary as users do, with the official Go SDK as
// the client. It is for tests only.
//
//	env := e2e.NewEnv(t, "TMUX_MCP_NETWORK=none")
//	s := env.Start()
//	out := e2e.Call[runResult](s, "run", e2e.Args{"command": "true"})
//	text := s.Fails("kill", e2e.Args{"kind": "pane", "target": "%99"})
//	s.Kill()
//	s = env.Start() // on the same state
//	env.Run("ls").Stdout
//
// Each [Env] has its own home, state, workspace and tmux sockets, so tests can
// run in parallel, and its cleanup stops whatever was started in it.
//
// TMUX_MCP_TEST_BINARY names a binary to use in place of building one.
// UPDATE_SNAPSHOTS=1 rewrites snapshots and generated docs.
package e2e
