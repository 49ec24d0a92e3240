//go:build !amd64

package files

func (table) trapOldOpens()    {}
func (table) trapOldEntries()  {}
func (table) trapOldMetadata() {}
