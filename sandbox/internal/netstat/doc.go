// Package netstat asks the kernel about the sockets and routes of a network namespace.
package netstat
