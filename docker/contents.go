package docker

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
)

// contents is our layer for one architecture. The Dockerfile makes the same layout.
type contents struct {
	*layer
	arch    string
	scratch bool
}

func (c contents) addAll(ctx context.Context, binary, tmux string, searchPath []string) error {
	if c.scratch {
		if err := c.addHostSystem(ctx, binary); err != nil {
			return err
		}
	} else if err := c.checkBase(binary); err != nil {
		return err
	}
	if !c.baseHas(appliance.TmuxPath) && !c.moveBaseTmux(searchPath) {
		if err := c.addHostTmux(ctx, tmux); err != nil {
			return err
		}
	}
	c.copy(appliance.Binary, 0o755, binary)
	for _, name := range appliance.Links() {
		c.symlink(path.Join(path.Dir(appliance.Binary), name), path.Base(appliance.Binary))
	}
	c.file(appliance.Marker, 0o644, nil)

	// Which user will run is known only at the start.
	c.directory(appliance.Workspace, 0o777)
	for _, dir := range []string{"/tmp", appliance.StateRoot, appliance.SocketDir, appliance.LogDir, appliance.Home} {
		c.directory(dir, 0o1777)
	}
	passwd := cmp.Or(string(c.readBase("/etc/passwd")), "root:x:0:0:root:/root:/bin/sh\n")
	group := cmp.Or(string(c.readBase("/etc/group")), "root:x:0:\n")
	c.file("/etc/passwd", 0o666, []byte(appliance.WithUser(passwd, appliance.DefaultUID, appliance.DefaultUID)))
	c.file("/etc/group", 0o666, []byte(appliance.WithGroup(group, appliance.DefaultUID)))
	return nil
}

func (c contents) addDocs(files []string) error {
	sources := map[string]string{}
	for _, file := range files {
		name := path.Join(appliance.DocDir, path.Base(file))
		if other, taken := sources[name]; taken {
			return fmt.Errorf("%s and %s would both be %s: rename one", other, file, name)
		}
		sources[name] = file
		c.copy(name, 0o644, file)
	}
	return nil
}

func (c contents) checkBase(binary string) error {
	if !c.baseHas("/bin/sh") {
		return errors.New("the base has no /bin/sh, so it cannot run commands: choose one with a shell")
	}
	file, err := elf.Open(binary)
	if err != nil {
		return err
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return fmt.Errorf("%s needs this machine's C library, which the base may lack: "+
			"use a static build, as scripts/build in the source makes", binary)
	}
	return nil
}

// moveBaseTmux takes the base's own tmux off PATH, if it has one. The file stays in
// its directory, from which it may find its libraries.
func (c contents) moveBaseTmux(searchPath []string) (found bool) {
	for _, dir := range searchPath {
		name := path.Join("/", dir, "tmux")
		if !c.baseHas(name) {
			continue
		}
		if !found {
			renamed := c.resolve(name) + ".real"
			c.file(renamed, 0o755, c.readBase(name))
			c.symlink(appliance.TmuxPath, renamed)
		}
		c.symlink(name, appliance.Binary)
		found = true
	}
	return found
}
