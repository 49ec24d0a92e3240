package docker

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
)

// Scratch is the empty base. A shell and everyday tools are copied from this machine.
const Scratch = "scratch"

// A Recipe says what to assemble and where it goes.
type Recipe struct {
	// Base is an image, or [Scratch].
	Base string
	// Binaries are Linux builds of tmux-mcp, one for each architecture. A build
	// must be static unless the base is [Scratch].
	Binaries []string
	// Tmux is this machine's tmux, for a base that has none. The default is the
	// one on PATH.
	Tmux string
	// Docs are files, such as licences, to put in /usr/share/doc/tmux-mcp.
	Docs []string
	// Tags name the image. There must be at least one.
	Tags   []string
	Labels map[string]string

	// Output, unless nil, gets a tarball that is both an OCI archive and what
	// "docker load" takes.
	Output io.Writer
	// Push sends the image to the registry of each tag.
	Push bool
	// Progress is as for [Unpack].
	Progress func(done, total int64)
	// Missing, unless nil, is told which everyday tools an architecture's image lacks, if any.
	Missing func(arch string, tools []string)
}

// Assemble adds one layer to a base to make the project's image, and returns the
// result's digest. The same inputs give the same bytes.
func Assemble(ctx context.Context, r Recipe) (digest string, err error) {
	tags, err := parseTags(r.Tags)
	if err != nil {
		return "", err
	}
	binaries, err := byArchitecture(r.Binaries)
	if err != nil {
		return "", err
	}
	workDir, err := os.MkdirTemp("", "tmux-mcp-image")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(workDir)
	var images []v1.Image
	for _, arch := range slices.Sorted(maps.Keys(binaries)) {
		img, err := r.assembleFor(ctx, arch, binaries[arch], filepath.Join(workDir, arch))
		if err != nil {
			return "", err
		}
		images = append(images, img)
	}
	top, err := indexOrImage(images)
	if err != nil {
		return "", err
	}
	if err := r.publish(ctx, top, images, tags); err != nil {
		return "", err
	}
	hash, err := top.Digest()
	return hash.String(), err
}

func parseTags(texts []string) ([]name.Tag, error) {
	if len(texts) == 0 {
		return nil, errors.New("the image needs a tag")
	}
	tags := make([]name.Tag, len(texts))
	for i, text := range texts {
		var err error
		tags[i], err = name.NewTag(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a tag such as my-image:1.0: %w", text, err)
		}
	}
	return tags, nil
}

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

func byArchitecture(paths []string) (map[string]string, error) {
	if len(paths) == 0 {
		return nil, errors.New("the image needs a binary")
	}
	binaries := map[string]string{}
	for _, binary := range paths {
		file, err := elf.Open(binary)
		if err != nil {
			return nil, fmt.Errorf("%s is not a Linux program (%w): name a Linux build of tmux-mcp with --binary", binary, err)
		}
		_ = file.Close()
		arch, known := architectures[file.Machine]
		if !known {
			return nil, fmt.Errorf("%s is for %v, and the image is for amd64 or arm64", binary, file.Machine)
		}
		if other, taken := binaries[arch]; taken {
			return nil, fmt.Errorf("%s and %s are both for %s: name one", other, binary, arch)
		}
		binaries[arch] = binary
	}
	return binaries, nil
}

func (r Recipe) assembleFor(ctx context.Context, arch, binary, workDir string) (v1.Image, error) {
	base, files, err := r.openBase(ctx, arch, workDir)
	if err != nil {
		return nil, fmt.Errorf("base %s: %w", r.Base, err)
	}
	config, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	settings := r.configure(config.Config)
	c := contents{layer: newLayer(files), arch: arch, scratch: r.Base == Scratch}
	if err := c.addAll(ctx, binary, r.Tmux, searchPath(settings.Env)); err != nil {
		return nil, err
	}
	if err := c.addDocs(r.Docs); err != nil {
		return nil, err
	}
	if missing := c.missingTools(searchPath(settings.Env)); len(missing) > 0 && r.Missing != nil {
		r.Missing(arch, missing)
	}
	layerType := types.OCILayer
	kind, _ := base.MediaType()
	if kind == types.DockerManifestSchema2 {
		layerType = types.DockerLayer
	}
	layer, err := c.build(layerType)
	if err != nil {
		return nil, err
	}
	img, err := mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{CreatedBy: "tmux-mcp image"}})
	if err != nil {
		return nil, err
	}
	return mutate.Config(img, settings)
}

// openBase returns the base, and a directory with its files.
func (r Recipe) openBase(ctx context.Context, arch, workDir string) (v1.Image, string, error) {
	files := filepath.Join(workDir, "files")
	if err := os.MkdirAll(files, 0o700); err != nil {
		return nil, "", err
	}
	if r.Base == Scratch {
		blank := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
		base, err := mutate.ConfigFile(blank, &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}})
		return base, files, err
	}
	from, err := parseSource(r.Base)
	if err != nil {
		return nil, "", err
	}
	base, err := from.open(ctx, arch)
	if err != nil {
		return nil, "", err
	}
	return base.Image, files, base.extract(ctx, files, filepath.Join(workDir, "downloads"), r.Progress)
}

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// configure keeps the base's variables, labels and volumes, and drops what says
// how to run the base's own program. That includes its user: only root can
// become the workspace's owner.
func (r Recipe) configure(base v1.Config) v1.Config {
	config := v1.Config{
		Entrypoint: []string{appliance.Binary},
		WorkingDir: appliance.Workspace,
		Shell:      base.Shell,
		Labels:     map[string]string{},
		Volumes:    map[string]struct{}{appliance.StateRoot: {}},
	}
	maps.Copy(config.Volumes, base.Volumes)
	maps.Copy(config.Labels, base.Labels)
	maps.Copy(config.Labels, r.Labels)

	dirs := searchPath(base.Env)
	ours := path.Dir(appliance.Binary)
	if !slices.Contains(dirs, ours) {
		dirs = slices.Insert(dirs, 0, ours)
	}
	others := slices.DeleteFunc(slices.Clone(base.Env), func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	config.Env = append([]string{"PATH=" + strings.Join(dirs, ":")}, others...)
	if variable(base.Env, "LANG") == "" {
		config.Env = append(config.Env, "LANG=C.UTF-8")
	}
	return config
}

func variable(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func searchPath(env []string) []string {
	return strings.Split(cmp.Or(variable(env, "PATH"), defaultPath), ":")
}

// A manifest is an image or an index of images.
type manifest interface {
	mutate.Appendable
	remote.Taggable
}

func indexOrImage(images []v1.Image) (manifest, error) {
	if len(images) == 1 {
		return images[0], nil
	}
	var index v1.ImageIndex = empty.Index
	for _, img := range images {
		config, err := img.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}

func (r Recipe) publish(ctx context.Context, top manifest, images []v1.Image, tags []name.Tag) error {
	if r.Output != nil {
		if err := writeArchive(ctx, r.Output, top, images, tags); err != nil {
			return fmt.Errorf("write the image: %w", err)
		}
	}
	if !r.Push {
		return nil
	}
	for _, tag := range tags {
		err := remote.Push(tag, top, remote.WithContext(ctx), remote.WithUserAgent(userAgent), remote.WithAuthFromKeychain(authn.DefaultKeychain))
		if err != nil {
			return fmt.Errorf("push %s: %w", tag, err)
		}
	}
	return nil
}
