package store

import "os"

// styledSuffix starts with [outputSuffix], so the file is counted and pruned with the output.
const styledSuffix = outputSuffix + ".styled"

// SaveStyled keeps some of a command's output as the terminal got it, for the sake of its colours.
func (s *Store) SaveStyled(id ID, raw []byte) error {
	return os.WriteFile(s.styledPath(id), raw, 0o600)
}

// Styled returns what [Store.SaveStyled] kept, or nil.
func (s *Store) Styled(id ID) []byte {
	if !id.Valid() {
		return nil
	}
	raw, _ := os.ReadFile(s.styledPath(id))
	return raw
}

func (s *Store) styledPath(id ID) string { return s.dir + "/" + string(id) + styledSuffix }
