package paths

import (
	"errors"
	"os"
	"reflect"
	"testing"
)

func TestACacheChangesNoResult(t *testing.T) {
	dir := Real(t.TempDir())
	if err := errors.Join(os.Mkdir(dir+"/real", 0o700), os.Symlink("real", dir+"/link"), os.Symlink("gone/deep", dir+"/dangling")); err != nil {
		t.Fatal(err)
	}
	cached := Resolver{}
	for _, c := range []struct {
		path, real string
		isMissing  bool
	}{
		{"gone/a/b", "gone/a/b", true},
		{"gone/../link", "real", false},
		{"link/new", "real/new", true},
		{"dangling/x", "gone/deep/x", true},
		{"gone/a/../../link/.", "real", false},
	} {
		path := dir + "/" + c.path
		got := cached.Resolve(path)
		if got.Real != dir+"/"+c.real || !reflect.DeepEqual(got, Resolve(path)) || cached.IsMissing(got.Real) != c.isMissing {
			t.Errorf("%s gave %+v, missing: %t", c.path, got, cached.IsMissing(got.Real))
		}
	}
}
