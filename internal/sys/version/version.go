// Package version says which release this program is.
package version

import (
	"runtime/debug"
	"strings"
)

// release is set by a release build, with -ldflags "-X <this package>.release=1.2.3".
var release string

// String returns the version, with no leading "v".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[len("v"):]
	}
	return "0.0.0-dev"
}
