package engine

// ChildOf says which task a child run performs.
type ChildOf struct {
	// Ancestors are the ids of the runs above the child, the outermost first and its parent last.
	Ancestors []string `json:"ancestors"`
	Step      string   `json:"step"`
	Pass      int      `json:"pass,omitzero"`
	Item      int      `json:"item,omitzero"`
}

// Ancestors returns the ids of the runs above this one, the outermost first. Only a child run has any.
func (s *Started) Ancestors() []string {
	if s.ChildOf == nil {
		return nil
	}
	return s.ChildOf.Ancestors
}
