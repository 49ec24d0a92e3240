//go:build !cgo

package tier

import (
	"context"
	"errors"
)

// libcontainer needs cgo, so the namespaces tier is unavailable.
const haveLibcontainer = false

// ContainerInit does nothing without libcontainer.
func ContainerInit() {}

func startContainer(context.Context, Launch, Skeleton) (int, error) { return 0, errors.ErrUnsupported }
