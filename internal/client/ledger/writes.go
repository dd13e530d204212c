package ledger

// MarkLostWrite records that a write to the given version of a resource had no response.
func (s Scope) MarkLostWrite(id, version string) { s.ledger.lostWrites.Set(s.Ref(id), version) }

// LostWriteMayLand reports whether a lost write can still change a resource that has the given
// version. The caller holds the resource's lock.
func (s Scope) LostWriteMayLand(id, version string) bool {
	lost, ok := s.ledger.lostWrites.Get(s.Ref(id))
	if ok && lost != version {
		s.ForgetLostWrite(id)
	}
	return ok && lost == version
}

// ForgetLostWrite records that a lost write cannot land.
func (s Scope) ForgetLostWrite(id string) { s.ledger.lostWrites.Delete(s.Ref(id)) }

// HasLostWrite reports whether a lost write is not yet known to be harmless.
func (s Scope) HasLostWrite(id string) bool {
	_, ok := s.ledger.lostWrites.Get(s.Ref(id))
	return ok
}

// MarkWritten records that a write to the resource is about to be sent.
func (s Scope) MarkWritten(id string) { s.ledger.written.Set(s.Ref(id), struct{}{}) }

// WasWritten reports whether this process may have written to the resource in the last hour.
func (s Scope) WasWritten(id string) bool {
	_, ok := s.ledger.written.Get(s.Ref(id))
	return ok
}
