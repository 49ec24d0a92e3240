// Package broker answers the system calls by which a sandbox's processes change
// files, use the network and signal each other. It runs in the spawner, and gets
// the calls through seccomp's user notification.
//
// Another thread of the caller can change a path, an address or a descriptor after
// the broker has read it. So the broker lets a call continue only where the kernel
// would refuse a changed one: Landlock leaves the workspace read-only for the
// caller. Everything else it performs itself, on its own copy of the arguments.
//
// The spawner is confined too, so a mistake here reaches no further than the
// sandbox's view. If the spawner dies, the sandbox ends.
package broker
