// Package buffers moves text between paste buffers and files, and searches it.
// It deals in readers and writers, and knows nothing of tmux.
//
// [Local] and [Remote] give file access that is confined by [Rules]:
//
//	files := buffers.Local(buffers.Rules{Roots: []buffers.Root{{Path: workspace}}})
//	err := files.Save(ctx, "notes.txt", strings.NewReader(text))
//
// A [Searcher] searches text of any size in constant memory, a page at a time:
//
//	s, err := buffers.Compile(buffers.Query{Pattern: "panic:"})
//	page, err := s.Search(ctx, file, buffers.Scan{End: size, MaxMatches: 50})
//	// While page.More, search again with From: page.Next.
//
// Confinement goes by path. A hard link inside a root is inside it, wherever
// the file's other names are.
package buffers
