// Package docker reads and writes container images with no daemon.
//
// [Unpack] turns any image into a directory that a sandbox can use as its root:
//
//	root, err := docker.Unpack(ctx, "golang:1.26", cacheDir, nil)
//
// [Assemble] builds the project's own image on any base. seccomp.json, beside
// this file, lets that image reach the namespaces tier.
//
// Wherever an image is named, text that starts with "/" or "." is the path of an
// OCI layout or of a tarball (an OCI archive or what "docker save" writes,
// gzipped or not). Anything else is a registry reference, which is fetched with
// the user's Docker credentials.
//
// An image is untrusted input. Unpacking writes nothing outside the cache, and
// makes no device or setuid file. It does not bound an image's size; [Prune] bounds
// the cache.
package docker
