package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/version"
)

// usageTemplate lists the settings once, under the root command.
const usageTemplate = `Usage:
  {{.UseLine}}
{{- if .HasAvailableSubCommands}}
  {{.CommandPath}} COMMAND

Commands:
{{- range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}
{{- end}}{{end}}
{{- end}}
{{- if .HasExample}}

Examples:
{{.Example}}
{{- end}}

Flags:
{{.LocalNonPersistentFlags.FlagUsagesWrapped 100}}
{{- if .HasParent}}
The settings of "{{.Root.Name}} --help" apply here too.
{{else}}
Settings, each also a variable (--state-dir is TMUX_MCP_STATE_DIR):
{{.PersistentFlags.FlagUsagesWrapped 120}}
{{- end}}`

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "tmux-mcp",
		Long: `tmux-mcp gives AI agents real terminals inside a sandbox, which a person can watch and take over.
With no command it serves MCP on stdin and stdout, for an MCP client to start.`,
		Example: `  tmux-mcp exec -- make test    run one command in the sandbox
  tmux-mcp attach               watch the agent, and take over
  tmux-mcp log -f               follow what an agent runs`,
		Version:                    version.String(),
		Args:                       usage(noUnknownCommand),
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return a.serveStdio(cmd.Context()) },
	}
	root.AddCommand(
		a.execCommand(),
		a.attachCommand(),
		a.requestsCommand(),
		a.allowCommand(),
		a.denyCommand(),
		a.lsCommand(),
		a.stopCommand(),
		a.restartCommand(),
		a.logCommand(),
		a.diffCommand(),
		a.applyCommand(),
		a.undoCommand(),
		a.reportCommand(),
		a.imageCommand(),
		a.doctorCommand(),
		a.configCommand(),
		a.serveCommand(),
		a.connectCommand(),
	)
	name := root.Name()
	if dialect := a.loader.Dialect(); dialect != config.Native {
		name = string(dialect)
	}
	root.SetVersionTemplate(name + " {{.Version}}\n")
	root.SetUsageTemplate(usageTemplate)
	root.SetFlagErrorFunc(usageError)
	root.PersistentFlags().SortFlags = false
	root.PersistentFlags().AddFlagSet(a.loader.Flags())
	for flag, words := range a.loader.Choices() {
		_ = root.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
	root.SetArgs(append([]string{}, a.Args[1:]...))
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	return root
}

func noUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q (did you mean %s?)", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown command %q", args[0])
}

func (a *app) serveStdio(ctx context.Context) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	b, err := a.openBackend(ctx, settings)
	if err != nil {
		return err
	}
	defer b.close()
	if isTerminal(a.Stdin) {
		fmt.Fprintln(a.Stderr, "tmux-mcp is waiting for an MCP client on stdin. Press Ctrl-D and try `tmux-mcp --help`.")
	}
	return b.serve(ctx, false, func(ctx context.Context, server *mcpserver.Server) error {
		return server.ServeStream(ctx, a.Stdin, a.Stdout)
	})
}
