// Package files is the part of the broker that changes files: it performs each write
// to the workspace, unless the guard objects, and checks what Landlock does not cover.
package files
