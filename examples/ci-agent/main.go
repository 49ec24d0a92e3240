// Command ci-agent is the smallest useful client of a shared tmux-mcp. It runs a
// project's tests there, saves a report, the command log and the recordings, and
// exits with the tests' code, or with 125 if it could not learn that.
//
// A real agent gives the same session's tools to a model.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const agentFailed = 125

var (
	socket    = flag.String("socket", "/run/tmux-mcp/mcp.sock", "the service's socket")
	records   = flag.String("records", "/var/log/tmux-mcp", "where the service writes its log and recordings")
	artifacts = flag.String("artifacts", "/artifacts", "where to save them, in a new directory for each run")
	timeout   = flag.Duration("timeout", 30*time.Minute, "how long the tests may take")
)

func main() {
	flag.Parse()
	code, report, err := work(context.Background(), strings.Join(flag.Args(), " "))
	if err := errors.Join(err, saveArtifacts(report)); err != nil {
		fmt.Fprintln(os.Stderr, "ci-agent:", err)
		code = agentFailed
	}
	os.Exit(code)
}

// result holds the fields that we use from the results of several tools.
type result struct {
	Tier       string `json:"tier"`
	Pane       string `json:"pane"`
	CommandID  string `json:"command_id"`
	Status     string `json:"status"`
	ExitCode   *int   `json:"exit_code"`
	Certain    bool   `json:"certain"`
	Output     string `json:"output"`
	Highlights []struct {
		Text string `json:"text"`
	} `json:"highlights"`
}

type args = map[string]any

// work returns a report even if the tests could not finish.
func work(ctx context.Context, command string) (code int, report string, err error) {
	bridge := exec.Command("tmux-mcp", "connect", *socket)
	bridge.Stderr = os.Stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "ci-agent", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: bridge}, nil)
	if err != nil {
		return 0, "", err
	}
	defer session.Close()
	code, err = runTests(ctx, session, command)
	page, reportErr := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "tmux://report"})
	if reportErr != nil {
		return code, "", errors.Join(err, fmt.Errorf("get the report: %w", reportErr))
	}
	return code, page.Contents[0].Text, err
}

func runTests(ctx context.Context, session *mcp.ClientSession, command string) (int, error) {
	server, err := call(ctx, session, "show", args{})
	if err != nil {
		return 0, err
	}
	fmt.Printf("ci-agent: running %q in the %s tier\n", command, server.Tier)
	// In a new session, we inherit no earlier client's state.
	own, err := call(ctx, session, "create", args{"kind": "session"})
	if err != nil {
		return 0, err
	}
	deadline := time.Now().Add(*timeout)
	tests, err := call(ctx, session, "run", args{"target": own.Pane, "command": command, "timeout": min(timeout.Seconds(), 30)})
	for err == nil && tests.isUnderWay() && time.Now().Before(deadline) {
		tests, err = call(ctx, session, "wait", args{"command_id": tests.CommandID})
	}
	if err == nil && tests.ExitCode == nil {
		// A reply about an unfinished command has only what is new, unless it names a cursor.
		tests, err = call(ctx, session, "wait", args{"command_id": tests.CommandID, "timeout": 0, "cursor": "0", "max_bytes": 16 << 10})
	}
	fmt.Println(strings.TrimSuffix(tests.Output, "\n"))
	for _, line := range tests.Highlights {
		fmt.Println("ci-agent: in the part left out:", line.Text)
	}
	if err == nil && tests.ExitCode == nil {
		err = fmt.Errorf("the tests did not finish: their status is %s", tests.Status)
	}
	_, killErr := call(ctx, session, "kill", args{"kind": "session", "target": own.Pane})
	if err != nil {
		return 0, err
	}
	return *tests.ExitCode, killErr
}

// isUnderWay is false at a prompt, which nobody here will answer.
func (r result) isUnderWay() bool {
	maybeBusy := r.Status == "waiting_for_input" && !r.Certain
	return r.Status == "queued" || r.Status == "running" || maybeBusy
}

func call(ctx context.Context, session *mcp.ClientSession, tool string, arguments args) (r result, err error) {
	reply, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return r, fmt.Errorf("%s: %w", tool, err)
	}
	if reply.IsError {
		cause, _ := json.Marshal(reply.Content)
		return r, fmt.Errorf("%s: %s", tool, cause)
	}
	if reply.StructuredContent == nil {
		return r, fmt.Errorf("%s: the result has only text; start the service without TMUX_MCP_RESULTS=text", tool)
	}
	fields, err := json.Marshal(reply.StructuredContent)
	if err != nil {
		return r, err
	}
	return r, json.Unmarshal(fields, &r)
}

func saveArtifacts(report string) error {
	dir := filepath.Join(*artifacts, time.Now().UTC().Format("20060102-150405.000"))
	err := os.CopyFS(dir, os.DirFS(*records))
	if err == nil && report != "" {
		err = os.WriteFile(filepath.Join(dir, "report.html"), []byte(report), 0o644)
	}
	if err != nil {
		return fmt.Errorf("save the artifacts: %w", err)
	}
	return nil
}
