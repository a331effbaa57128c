package sqlite

// InProcess tells store.DB.Together to read in turn.
func (*Store) InProcess() {}
