// Package sockets is the part of the broker that connects, sends and listens for the sandbox.
package sockets
