package ledger

// MarkWritten records that a write to the resource is about to be sent.
func (s Scope) MarkWritten(id string) { s.ledger.written.Set(s.Ref(id), struct{}{}) }

// WasWritten reports whether this process may have written to the resource in the last hour.
func (s Scope) WasWritten(id string) bool {
	_, ok := s.ledger.written.Get(s.Ref(id))
	return ok
}
