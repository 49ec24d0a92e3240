// Package recorder writes the journal of the changes that the broker makes, with each earlier
// version saved first.
//
// The recorder runs inside, in the broker, and has no way to the state directory: the keeper
// hands it single files to append to. It asks the keeper a few times for each command that
// changes something, and for a file only when that is large.
package recorder
