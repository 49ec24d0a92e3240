package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/docker"
	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
)

const toStdout = "-"

func (a *app) imageCommand() *cobra.Command {
	var (
		recipe docker.Recipe
		output string
		labels []string
	)
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Assemble the container image, with no daemon",
		Long: `Assemble the container image: a base, this program, and this machine's tmux if the base has none.
The base scratch also gets a shell and everyday tools from this machine, and needs no registry.
The same inputs give the same image. Without --output or --push, it is written to stdout.`,
		Example: `  tmux-mcp image | docker load
  tmux-mcp image --base golang:1.26 --tag tmux-mcp-go --output image.tar
  tmux-mcp image --base ./base.tar --binary amd64/tmux-mcp --binary arm64/tmux-mcp --tag NAME --push`,
		Args:              usage(cobra.NoArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if output == "" && !recipe.Push {
				output = toStdout
			}
			switch {
			case output == toStdout && isTerminal(a.Stdout):
				return usageError(cmd, errors.New("the image needs a place to go: pipe it to `docker load`, or give --output FILE or --push"))
			case recipe.Push && !cmd.Flags().Changed("tag"):
				return usageError(cmd, errors.New("--push needs a --tag that says where"))
			}
			if recipe.Labels, err = parseLabels(labels); err != nil {
				return usageError(cmd, err)
			}
			return a.assemble(cmd.Context(), recipe, output)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&recipe.Base, "base", docker.Scratch, "The `IMAGE` to build on: a reference, or the ./path of an OCI layout or a tarball")
	flags.StringArrayVar(&recipe.Tags, "tag", []string{"tmux-mcp:latest"}, "The image's `NAME`; repeat it for more")
	flags.StringVarP(&output, "output", "o", "", "Write a tarball to `FILE`, or to stdout for -")
	flags.BoolVar(&recipe.Push, "push", false, "Push to each tag's registry, with your Docker credentials")
	flags.StringArrayVar(&recipe.Binaries, "binary", nil, "A Linux build of tmux-mcp to use in place of this one; give a `FILE` for each architecture")
	flags.StringArrayVar(&recipe.Docs, "doc", nil, "A `FILE`, such as a licence, to put in "+appliance.DocDir+"; repeat it for more")
	flags.StringArrayVar(&labels, "label", nil, "A label, as `KEY=VALUE`; repeat it for more")
	return cmd
}

func parseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("--label takes KEY=VALUE, not %q", pair)
		}
		labels[key] = value
	}
	return labels, nil
}

func (a *app) assemble(ctx context.Context, recipe docker.Recipe, output string) error {
	settings, err := a.loader.Load() // its warnings are about serving
	if err != nil {
		return err
	}
	recipe.Tmux = settings.Tmux
	if len(recipe.Binaries) == 0 {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		recipe.Binaries = []string{self}
	}
	if isTerminal(a.Stderr) {
		recipe.Progress = a.showDownload
	}
	recipe.Missing = func(arch string, tools []string) {
		source := "the base"
		if recipe.Base == docker.Scratch {
			source = "this machine"
		}
		fmt.Fprintf(a.Stderr, "tmux-mcp: the %s image lacks these tools, since %s does: %s\n", arch, source, strings.Join(tools, ", "))
	}
	var digest string
	run := func() (err error) {
		digest, err = docker.Assemble(ctx, recipe)
		return err
	}
	switch output {
	case "":
		err = run()
	case toStdout:
		recipe.Output = a.Stdout
		err = run()
	default:
		err = replaceFile(output, func(file *os.File) error {
			recipe.Output = file
			return run()
		})
	}
	if err != nil {
		return err
	}
	report := a.Stdout
	if output == toStdout {
		report = a.Stderr
	}
	_, err = fmt.Fprintf(report, "%s@%s\n", recipe.Tags[0], digest)
	return err
}

func (a *app) showDownload(done, total int64) {
	fmt.Fprintf(a.Stderr, "\rdownloading the base: %.1f of %.1f MB", float64(done)/1e6, float64(total)/1e6)
	if done == total {
		fmt.Fprintln(a.Stderr)
	}
}

// replaceFile leaves an earlier file as it was unless write succeeds.
func replaceFile(path string, write func(*os.File) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--output: %s is not a regular file; - stands for stdout", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o644))
	if err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	defer file.Cleanup() //nolint:errcheck // the error of the write matters more
	if err := write(file.File); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
