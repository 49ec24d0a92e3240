package installer

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/sockets"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

const (
	// tempDir replaces /tmp, which sandboxes share.
	tempDir = packages.StateDir + "/tmp"
	// imageList has the packages that were there before the first job.
	imageList = packages.StateDir + "/image.list"
)

// worker carries out one job.
type worker struct {
	Job
	manager packages.Manager
	sending sync.Mutex
	events  *json.Encoder
}

// RunWorker serves the connection that it has inherited.
func RunWorker() error {
	confine.HideMemory()
	unix.Umask(0o022)
	socket := spawner.Inherited(socketFD, "keeper")
	conn, err := net.FileConn(socket)
	if err := errors.Join(err, socket.Close(), spawner.BecomeReaper("installer")); err != nil {
		return err
	}
	w := &worker{manager: packages.Detect("/"), events: json.NewEncoder(conn)}
	err = w.serve(conn)
	spawner.EndDescendants() // a service that a package started would run outside the sandbox
	last := event{Done: true}
	if code, ok := errors.AsType[service.ExitError](packages.ExitCode(err)); ok {
		last.Code = int(code)
	} else if err != nil {
		last.Error = err.Error()
	}
	w.send(last)
	return nil
}

// send ignores a keeper that has gone, so that a repair can finish.
func (w *worker) send(e event) {
	w.sending.Lock()
	defer w.sending.Unlock()
	_ = w.events.Encode(e)
}

// writerFunc is an [io.Writer] that never fails.
type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func (w *worker) serve(conn net.Conn) error {
	_ = conn.SetReadDeadline(time.Now().Add(5 * time.Second))
	err := json.NewDecoder(io.LimitReader(conn, 1<<20)).Decode(&w.Job)
	_ = conn.SetReadDeadline(time.Time{})
	if err != nil || subtle.ConstantTimeCompare([]byte(w.Key), []byte(os.Getenv(keyVariable))) != 1 {
		return errors.New("this is not a job from a keeper")
	}
	if err := errors.Join(w.Request.Check(), paths.RemoveTree(tempDir), os.MkdirAll(tempDir, 0o755)); err != nil {
		return err
	}
	if !w.manager.Supports(w.Request.Action) {
		return fmt.Errorf("%s cannot %s", w.manager, w.Request.Action)
	}
	if err := w.protectImage(); err != nil {
		return err
	}
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	verdicts, verdictWriter := io.Pipe()
	go func() {
		_, _ = io.Copy(verdictWriter, conn)
		interrupt()
	}()
	keeper := readWriter{verdicts, writerFunc(func(data []byte) { w.send(event{Query: data}) })}
	return confine.Unprivileged(func() error {
		if err := w.confine(keeper); err != nil {
			return fmt.Errorf("confine the installer: %w", err)
		}
		return packages.System{
			Manager: w.manager, Env: w.environment(), KillLeftovers: packages.KillDescendants,
			Stdout: writerFunc(func(data []byte) { w.send(event{Stdout: data}) }),
			Stderr: writerFunc(func(data []byte) { w.send(event{Stderr: data}) }),
		}.Apply(ctx, w.Request)
	})
}

// protectImage refuses to remove a package that the image came with, which tmux-mcp itself may need.
func (w *worker) protectImage() error {
	list, err := os.ReadFile(imageList)
	if os.IsNotExist(err) {
		list = []byte(strings.Join(w.manager.Installed(), "\n"))
		err = paths.Replace(imageList, list)
	}
	if err != nil || w.Request.Action == packages.Install {
		return err
	}
	return w.Request.CheckRemoval(strings.Fields(string(list)), w.manager.Installed())
}

func (w *worker) environment() []string {
	env := spec.Env{
		"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": tempDir, "TMPDIR": tempDir, "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive",
	}
	for _, name := range network.ProxyVariables {
		if value, ok := w.ProxyEnv[name]; ok {
			env[name] = value
		}
	}
	return env.List()
}

// confine restricts the calling thread, which then starts the manager.
func (w *worker) confine(keeper io.ReadWriter) error {
	abi := confine.LandlockABI(spec.TestOverrides{})
	if abi >= confine.ABIRefer {
		files, err := w.files()
		if err != nil {
			return err
		}
		if err := confine.RestrictFiles(files, abi); err != nil {
			return err
		}
	}
	if err := errors.Join(confine.FilterSyscalls(), confine.EmulateRoot()); err != nil || !w.Network.Isolated {
		return err
	}
	return broker.New(broker.Config{
		Confinement: trap.Confinement{LandlockABI: abi},
		Sockets:     sockets.Config{Restricted: true, RedirectsDNS: w.Network.FiltersNames(), Keep: !sockets.CanTakeDescriptors()},
	}, keeper, nil, nil).Confine()
}

// systemDirs are where packages put their files.
var systemDirs = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/usr", "/etc", "/opt", "/srv", "/var", "/boot"}

// files leaves out /tmp, the homes, the workspace and whatever else is mounted at the top.
func (w *worker) files() (files confine.Files, _ error) {
	mounts, err := appliance.MountPoints()
	if err != nil {
		return files, err
	}
	files.Read, files.List, files.WriteOnly = []string{"/sys"}, []string{"/"}, []string{"/home", "/run"}
	files.Write = slices.DeleteFunc(slices.Clone(systemDirs), func(dir string) bool { return slices.Contains(w.Excluded, dir) })
	// Engines mount secrets under /run. Landlock cannot take a part of a tree back, so then its other entries get a rule each.
	excluded := slices.Concat(mounts, w.Excluded)
	holdsExcluded := func(dir string) bool {
		return slices.ContainsFunc(excluded, func(path string) bool { return paths.Within(path, dir) })
	}
	entries, _ := filepath.Glob("/run/*")
	files.Write = append(files.Write, slices.DeleteFunc(append(entries, "/run"), holdsExcluded)...)
	return files, nil
}
