//go:build !cgo

package sandbox

import (
	"errors"
	"os"
)

// libcontainer needs cgo, so checkTier turns the namespaces tier down.
const haveLibcontainer = false

func containerInit() {}

func startInNamespaces(*plan, *cgroup, []*os.File) (int, error) { return 0, errors.ErrUnsupported }

func startBare(*plan) error { return errors.ErrUnsupported }
