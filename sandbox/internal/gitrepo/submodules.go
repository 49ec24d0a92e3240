package gitrepo

// UntouchedModules returns the submodules' URLs in a work tree's .gitmodules, unless a sandbox could have written that.
func (h History) UntouchedModules(workTree string) []string {
	file := workTree + "/.gitmodules"
	urls := ModuleURLs(ReadConfig(file))
	// Checked after the read, so that a change in between is seen. Moving a directory keeps its files' times.
	if _, isKnown := h.read(workTree); !isKnown || !h.untouched(file) {
		return nil
	}
	return urls
}

// ModuleURLs returns the URLs among the settings of a .gitmodules.
func ModuleURLs(settings []Setting) (urls []string) {
	for _, s := range settings {
		if s.general() == "submodule.url" {
			urls = append(urls, s.Value)
		}
	}
	return urls
}
