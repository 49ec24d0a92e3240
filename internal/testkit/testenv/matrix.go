package testenv

import (
	"hash/crc32"
	"slices"
	"testing"
)

// Full says that the tests were built with the tag full, as .ci/full does.
const Full = isFull

// QuickOrFull chooses a value by [Full].
func QuickOrFull[T any](quick, full T) T {
	if Full {
		return full
	}
	return quick
}

// Sample returns all the cases in a full run, and otherwise n of them. The test's
// name chooses which, so that runs agree and that different tests take different ones.
func Sample[T any](t testing.TB, n int, cases []T) []T {
	if Full || len(cases) <= n {
		return cases
	}
	first := int(crc32.ChecksumIEEE([]byte(t.Name())) % uint32(len(cases)))
	return slices.Concat(cases, cases)[first : first+n]
}
