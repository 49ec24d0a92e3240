package libtmux

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
)

func prompts() []mcpserver.Prompt {
	return []mcpserver.Prompt{
		prompt("run_and_wait", "Run a command in a pane, and report how it ended.", runAndWait),
		prompt("diagnose_failing_pane", "Work out from a pane's text what went wrong, without running anything.", diagnoseFailingPane),
		prompt("build_dev_workspace", "Make a session with an editor, a shell and a log.", buildDevWorkspace),
		prompt("interrupt_gracefully", "Interrupt a pane's program, and check that the shell is back.", interruptGracefully),
	}
}

func prompt[In any](name, description string, write func(In) string) mcpserver.Prompt {
	return mcpserver.Prompt{
		Name: name, Title: title(name), Description: description,
		Handler: mcpserver.Typed(func(_ context.Context, in In) (string, error) { return write(in), nil }),
	}
}

type promptPaneIn struct {
	PaneID string `json:"pane_id" required:"true" desc:"As in %3"`
}

type runAndWaitIn struct {
	Command string `json:"command" required:"true" desc:"Shell text"`
	promptPaneIn
	Timeout float64 `json:"timeout" default:"60" desc:"Seconds to wait"`
}

func runAndWait(in runAndWaitIn) string {
	history := ""
	if strings.ContainsAny(in.Command, "\r\n") {
		history = ", suppress_history=False"
	}
	return fmt.Sprintf(`Call run_command(pane_id=%s, command=%s, timeout=%s, max_lines=100%s).

Report its exit_status and what matters in its output. If timed_out is true the command is still running: `+
		`do not run it again, but follow it with capture_since or wait_for_text.`,
		pythonString(in.PaneID), pythonString(in.Command), pythonFloat(in.Timeout), history)
}

func diagnoseFailingPane(in promptPaneIn) string {
	return fmt.Sprintf(`Find out what went wrong in a tmux pane.

1. Call snapshot_pane(pane_id=%[1]s), and look for the last command and its first error.
2. If the pane is still printing, call capture_since(pane_id=%[1]s), and again with its cursor, to read only what is new.
3. Give one hypothesis for the cause, and the smallest command that would test it. Do not run anything.`, pythonString(in.PaneID))
}

type buildDevWorkspaceIn struct {
	SessionName string `json:"session_name" required:"true" desc:"The new session's"`
	LogCommand  string `json:"log_command" default:"watch -n 1 date" desc:"What the log pane runs"`
}

func buildDevWorkspace(in buildDevWorkspaceIn) string {
	return fmt.Sprintf(`Make a session with an editor on top, a shell at the bottom left and a log at the bottom right.

1. Call create_session(session_name=%s). Its active_pane_id is EDITOR.
2. Call split_window(pane_id=EDITOR, direction='below'). Its pane_id is SHELL.
3. Call split_window(pane_id=SHELL, direction='right'). Its pane_id is LOG.
4. Call send_keys(pane_id=EDITOR, keys='vim').
5. Call send_keys(pane_id=LOG, keys=%s).

Report the three pane ids.`, pythonString(in.SessionName), pythonString(in.LogCommand))
}

func interruptGracefully(in promptPaneIn) string {
	return fmt.Sprintf(`Interrupt the program in a tmux pane.

1. Call get_pane_info(pane_id=%[1]s), and note its pane_current_command.
2. Call send_keys(pane_id=%[1]s, keys='C-c', enter=False).
3. Call wait_for_text(pane_id=%[1]s, patterns=['[$#%%>] ?$'], regex=True, timeout=5.0) for a prompt.
4. Call get_pane_info again. If pane_current_command is now a shell, the program has ended, whatever the wait found.

If it has not ended, say so and stop. Send no stronger signal and kill nothing unless you are asked to.`, pythonString(in.PaneID))
}

// promptTools serve the prompts to clients that have only tools.
func (d *libtmux) promptTools() []mcpserver.Tool {
	if !d.core.Settings().PromptsAsTools {
		return nil
	}
	return []mcpserver.Tool{
		readonly.tool("list_prompts", 0, mcpserver.Typed(listPrompts), "List the prompts and their arguments, as JSON."),
		readonly.tool("get_prompt", 0, mcpserver.Typed(getPrompt), "Get a prompt's messages, as JSON."),
	}
}

func listPrompts(context.Context, struct{}) (string, error) {
	type entry struct {
		Name        string                     `json:"name"`
		Description string                     `json:"description"`
		Arguments   []mcpserver.PromptArgument `json:"arguments"`
	}
	var list []entry
	for _, p := range prompts() {
		arguments, err := p.Arguments()
		if err != nil {
			return "", err
		}
		list = append(list, entry{p.Name, p.Description, arguments})
	}
	return dialect.IndentedJSON(list)
}

type getPromptIn struct {
	Name      string          `json:"name" required:"true"`
	Arguments json.RawMessage `json:"arguments"`
}

func getPrompt(ctx context.Context, in getPromptIn) (string, error) {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	for _, p := range prompts() {
		if p.Name != in.Name {
			continue
		}
		text, err := p.Render(ctx, in.Arguments)
		if err != nil {
			return "", err
		}
		return dialect.IndentedJSON(map[string][]message{"messages": {{"user", text}}})
	}
	return "", refuse("Unknown prompt: '%.80s'; list_prompts names them", in.Name)
}
