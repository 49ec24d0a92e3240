package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
)

const defaultImage = "tmux-mcp:latest"

func (a *app) configCommand() *cobra.Command {
	var image, seccomp, project string
	var names []string
	for _, client := range clientconfig.Clients() {
		names = append(names, client.Name)
	}
	cmd := &cobra.Command{
		Use:   "config CLIENT",
		Short: "Print the entry for an MCP client",
		Long: `Print the entry that makes an MCP client start tmux-mcp on this workspace, with the settings given here.
It changes no file; stderr says where the entry belongs, and what to do next. CLIENT is one of:
  ` + strings.Join(names, ", "),
		Example: `  tmux-mcp config claude-code
  tmux-mcp config cursor --network none --workspace-mode overlay
  tmux-mcp config vscode --docker --seccomp docker/seccomp.json`,
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, fmt.Errorf("config needs a client: one of %s", strings.Join(names, ", ")))
			}
			client, err := clientconfig.Find(strings.Join(args, " "))
			if err != nil {
				return usageError(cmd, err)
			}
			settings, err := a.settings()
			if err != nil {
				return err
			}
			builder := launchBuilder{a.Process, a.loader, client, settings}
			launch, err := builder.binaryLaunch()
			inDocker := settings.InImage || image+seccomp+project != ""
			if err == nil && inDocker {
				launch, err = builder.dockerLaunch(cmp.Or(image, defaultImage), seccomp, project)
			}
			if err != nil {
				return err
			}
			launch.PassEnv, launch.ServerEnv = builder.clientVariables(), builder.serverEnv()
			entry, err := client.Entry(launch)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.Stderr, "Add this to %s:\n", client.File)
			_, err = a.Stdout.Write(entry)
			fmt.Fprintf(a.Stderr, "Then %s.\n", client.NextStep)
			if len(launch.PassEnv) > 0 {
				fmt.Fprintf(a.Stderr, "The client must have %s in its own environment.\n", strings.Join(launch.PassEnv, ", "))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&image, "docker", "", "Run the container `IMAGE` in place of this binary")
	flags.Lookup("docker").NoOptDefVal = defaultImage
	flags.StringVar(&seccomp, "seccomp", "", "For Docker, the `FILE` docker/seccomp.json, which gives the namespaces tier")
	flags.StringVar(&project, "project", "", "For Docker, the host's `DIR` to mount, if it is not the workspace")
	return cmd
}
