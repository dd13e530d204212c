package ledger

// MarkLostWrite records that a write to the given version of a resource had no response.
func (b Book) MarkLostWrite(name, version string) { b.ledger.lostWrites.Store(b.Key(name), version) }

// LostWriteMayLand reports whether a lost write can still change a resource that has the given version.
func (b Book) LostWriteMayLand(name, version string) bool {
	lost, ok := b.ledger.lostWrites.Load(b.Key(name))
	if ok && lost != version {
		b.ledger.lostWrites.CompareAndDelete(b.Key(name), lost)
	}
	return lost == version
}

// MarkWritten records that a write to the named resource is about to be sent.
func (b Book) MarkWritten(name string) {
	b.ledger.written.Open(b.Key(name), func() *struct{} { return &struct{}{} })
}

// WasWritten reports whether this process may have written to the named resource in the last hour.
func (b Book) WasWritten(name string) bool { return b.ledger.written.has(b.Key(name)) }
