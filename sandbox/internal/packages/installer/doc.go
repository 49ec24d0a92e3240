// Package installer installs packages into our own container, outside every sandbox.
//
// The container's first process starts the daemon before it gives up root. The daemon stays
// uid 0, with no capabilities and none of the container's variables. A keeper sends it a
// [packages.Request], and nothing else of the sandbox's. A worker then runs the manager under
// Landlock, and under a broker that asks that keeper about each connection.
package installer
