package mutation

const (
	engine = "internal/client/engine/"
	ledger = "internal/client/ledger/"
	pools  = "internal/client/pools/"
)

var mutations = []mutation{
	// Duplicates.
	{"a lost create is sent again", engine + "find.go", "case isPending:", "case isPending && false:"},
	{"a lagging list is believed", engine + "find.go", "if seen[created.ID] {", "if true {"},
	{"a lagging read is believed", engine + "recheck.go", "if isTrusted || ", "if isTrusted || true || "},
	{"a stale read resolves a create", ledger + "reads.go", " || c.number > sent {", " {"},
	{"overlapping specs both create", ledger + "lookup.go", "planned.isOutdated = true", "_ = planned"},

	// Twins.
	{"twins are not looked for after a create", engine + "ensure.go", "if from == wasCreated && !spec.WillWait {", "if false {"},
	{"twins that lag are not awaited", engine + "ensure.go", "result.MustWait = !n.madeAt.IsZero()", "result.MustWait = false && !n.madeAt.IsZero()"},
	{"twins are never withdrawn", engine + "ensure.go", "if from == wasCreated && !spec.MustStay {", "if false {"},
	{"twins of other makers are withdrawn", engine + "ensure.go", "if from == wasCreated && !spec.MustStay {", "if true {"},
	{"twins are hidden by a stored ID", engine + "stored.go", "if len(q.Labels) == 0 || lacksIdentity {", "if true || lacksIdentity {"},
	{"twins are final at once", engine + "ambiguous.go", "case !e.mayBeRace:", "case true:"},
	{"twins are withdrawn when ready", engine + "twins.go", "if c.isReady(r) {", "if false {"},
	{"twins go oldest first", engine + "twins.go", "a.CreatedAt.Compare(b.CreatedAt)", "b.CreatedAt.Compare(a.CreatedAt)"},
	{"twins that are oldest never go", engine + "twins.go", "if isOldest && !hasWaited {", "if isOldest {"},
	{"twins that another may have go", engine + "twins.go", "if isOldest && c.mayHaveBeenReturned(own, n, twins) {", "if false {"},
	{"twins both go", engine + "twins.go", "return errNoTwinStays", "_ = errNoTwinStays"},

	// Wrongful deletes.
	{"an undecided namesake is owned", "stackit/ownership.go", "return undecided, nil", "return owned, nil"},
	{"a namesake's network is ignored", "stackit/ownership.go", `case o.networkID == "":`, "case true:"},
	{"a namesake's leftovers go", "stackit/teardown_leftovers.go", "if !p.parts[l.ID()] {", "if false {"},
	{"a part is kept only by ID", "stackit/sweep_keep.go", "case p.keep.has(name):", `case name == "\x00":`},
	{"what a kept resource uses goes", "stackit/sweep_graph.go", "g.spare(used, reason)", "_ = used"},
	{"a sweep ignores MinAge", "stackit/sweep_plan.go", "time.Since(s.CreatedAt) < p.spec.MinAge:", "time.Since(s.CreatedAt) < 0:"},

	// Cutting off.
	{"an attached NIC is deleted", "stackit/nic_store.go", `case nic.ServerID != "":`, "case false:"},
	{"an attached public IP is deleted", "stackit/publicip.go", `if ip.NICID != "" {`, `if ip.NICID == "never" {`},
	{"a create does not wait for deletes", ledger + "claims.go", "range c.earlierDeletes {", "range c.earlierDeletes[:0] {"},
	{"a create claims nothing", ledger + "claims.go", "log.claims.Add(ref, c)", ""},

	// Targets.
	{"a teardown empties a pool", pools + "edit.go", "if len(s.targets) == 0 || len(e.Remove) < len(s.targets) {", "if true {"},
	{"a target is removed unconfirmed", pools + "round.go", "c.Question.Confirm != nil {", "false {"},
	{"pools are written without a lock", pools + "editor.go", "return unlock, err", "if err == nil { unlock() }; return func() {}, err"},
	{"versioned writes are not", pools + "round.go", "needsVersion && r.mayUpdate(name) {", "false {"},
	{"one refusal is believed", pools + "versioned.go", "if own.refusals < engine.RefusalsToBelieve {", "if false {"},
	{"a refused update has no fallback", pools + "round.go", "if !errors.Is(err, errRefused) {", "if true {"},
	{"a set leaves the version open", pools + "late.go", "(keptVersion || h.unseen.otherPoolsDifferIn(balancer)) &&", "false &&"},
	{"a late set is not remembered", pools + "round.go", `r.recordLateWrite(name, "", pool)`, ""},
	{"a late write is no reason to doubt", pools + "late.go", "return ErrMayBeUndone", "return nil"},
	{"a hidden NIC is not looked for", "stackit/server_nics.go", "if server.hasBooted() && areFilledIn(server.NICs) {", "if true {"},

	// Leaks and hangs.
	{"a pending create ends a teardown", "stackit/teardown_runner.go", "case p.hasPendingCreate():", "case false:"},
	{"a release is not awaited", "stackit/teardown_leftovers.go", "p.progress.NeedsAnotherPass = true\n\treturn l.AwaitRelease(", "return l.AwaitRelease("},
	{"a leftover is not read back", "stackit/teardown_runner.go", "p.progress.Deletions = append(p.progress.Deletions, d)", ""},
	{"a delete is sent only once", engine + "deletion.go", "return d.last.Status != a.status || time.Since(a.sentAt) >= timing.deleteGrace[a.count-1]", "return false"},
	{"a delete is sent for ever", engine + "deletion.go", "a.count++", "a.count = 1"},
}
