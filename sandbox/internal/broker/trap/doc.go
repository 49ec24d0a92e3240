// Package trap receives the system calls that a seccomp filter traps, reads their
// arguments as the caller means them, and sends their answers.
package trap
