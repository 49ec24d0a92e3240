package installer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Job opens a connection to the daemon. The verdicts on the worker's queries follow it.
type Job struct {
	Key string `json:"key"`
	// Request is the only part that comes from the sandbox.
	Request packages.Request `json:"request"`
	// Network is the sandbox's, and ProxyEnv its proxy variables.
	Network  spec.Network `json:"network"`
	ProxyEnv spec.Env     `json:"proxy_env,omitempty"`
	// Excluded are the paths that the sandbox can write, and those that are hidden from it.
	Excluded []string `json:"excluded,omitempty"`
}

// event is a message from the worker. The last one has Done.
type event struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	// Query is more of the stream that [query.Serve] reads.
	Query []byte `json:"query,omitempty"`
	Done  bool   `json:"done,omitempty"`
	Code  int    `json:"code,omitempty"`
	Error string `json:"error,omitempty"`
}

type readWriter struct {
	io.Reader
	io.Writer
}

// managerDirs are the trees from which a manager takes programs or settings.
var managerDirs = []string{"/bin", "/sbin", "/lib", "/lib64", "/usr", "/etc", "/var/lib", "/var/cache"}

// Problem says why this container cannot install for a sandbox, and completes "because ...". It is empty if it can.
func Problem(s spec.Spec) string {
	for _, root := range s.WritableRoots() {
		overlaps := func(dir string) bool { return paths.Within(root, dir) || paths.Within(dir, root) }
		if slices.ContainsFunc(managerDirs, overlaps) && !paths.Within(root, "/usr/src") {
			return "the sandbox can write " + root + ", which the package manager may obey"
		}
	}
	switch {
	case paths.Exists(socket):
		return ""
	case !hasWritableRoot():
		return "its root is read-only (--read-only)"
	}
	return "tmux-mcp was not started as root and as its main process (--user)"
}

// Run has the daemon carry out a job, and returns a [service.ExitError] if the manager fails.
// Ending ctx interrupts it.
func Run(ctx context.Context, job Job, stdout, stderr io.Writer, answer func(query.Query) query.Verdict) error {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return fmt.Errorf("reach the container's installer: %w", err)
	}
	conn, err := spawner.Dial(ctx, socket)
	if err != nil {
		return fmt.Errorf("reach the container's installer: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	job.Key = string(key)
	if err := json.NewEncoder(conn).Encode(job); err != nil {
		return err
	}
	queries, queryWriter := io.Pipe()
	defer queryWriter.Close()
	go query.Serve(readWriter{queries, conn}, answer)
	for events := json.NewDecoder(conn); ; {
		var e event
		switch err := events.Decode(&e); {
		case err != nil:
			return fmt.Errorf("the container's installer ended: %w", err)
		case e.Error != "":
			return errors.New(e.Error)
		case e.Code != 0:
			return service.ExitError(e.Code)
		case e.Done:
			return nil
		case e.Query != nil:
			_, _ = queryWriter.Write(e.Query)
		default: // if the caller has gone, ctx ends
			_, _ = stdout.Write(e.Stdout)
			_, _ = stderr.Write(e.Stderr)
		}
	}
}
