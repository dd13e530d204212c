package mutation

var mutations = []mutation{
	// Duplicates.
	{"a lost create is sent again", "stackit/collection_find.go", "case len(found) == 0 && pending:", "case len(found) == 0 && pending && false:"},
	{"a lagging list is believed", "stackit/collection_find.go", "if listed[created.ID] {", "if true {"},
	{"a lagging read is believed", "stackit/collection_read.go", "|| lagLeft == 0 {", "|| lagLeft >= 0 {"},
	{"a stale read resolves a create", "internal/client/ledger/reads.go", " || c.number > sent {", " {"},
	{"overlapping specs both create", "internal/client/ledger/lookup.go", "planned.isOutdated = true", "_ = planned"},
	{"a refused create made nothing", "internal/client/ledger/reads.go", "log.resolve(refused, s)", "_ = refused"},

	// Wrongful deletes.
	{"an undecided namesake is owned", "stackit/ownership.go", "return undecided, nil", "return owned, nil"},
	{"a namesake's network is ignored", "stackit/ownership.go", `case o.networkID == "":`, "case true:"},
	{"a namesake's leftovers go", "stackit/teardown_leftovers.go", "if !p.parts[id] {", "if false {"},
	{"a part is kept only by ID", "stackit/sweep_plan.go", "case p.spec.keeps(name):", `case name == "\x00":`},
	{"what a kept resource uses goes", "stackit/sweep_graph.go", "g.spare(used, reason)", "_ = used"},
	{"a sweep ignores MinAge", "stackit/sweep_plan.go", "time.Since(createdAt) < p.spec.MinAge:", "time.Since(createdAt) < 0:"},

	// Cutting off.
	{"an attached NIC is deleted", "stackit/nic_store.go", `case nic.ServerID != "":`, "case false:"},
	{"an attached public IP is deleted", "stackit/publicip.go", `if ip.NICID != "" {`, `if ip.NICID == "never" {`},
	{"a create does not wait for deletes", "internal/client/ledger/creates.go", "for _, key := range c.uses {\n\t\tunlock", "for _, key := range c.uses[:0] {\n\t\tunlock"},
	{"a create claims nothing", "internal/client/ledger/creates.go", "log.byUse.add(key, c)", "_ = key"},

	// Targets.
	{"a teardown empties a pool", "internal/client/pools/edit.go", "if len(s.targets) == 0 || len(e.Remove) < len(s.targets) {", "if true {"},
	{"a target is removed unconfirmed", "internal/client/pools/round.go", "edits[i].Confirm != nil {", "false {"},
	{"pools are written without a lock", "internal/client/pools/editor.go", "return e.locks.Lock(ctx, ref.LoadBalancer)", "return func() {}, nil"},
	{"versioned writes are not", "stackit/client.go", "if config.VersionedTargets {", "if false {"},
	{"a hidden NIC is not looked for", "stackit/server_nics.go", "if booted && areFilledIn(server.NICs) {", "if true {"},

	// Leaks and hangs.
	{"a pending create ends a teardown", "stackit/teardown_runner.go", "case p.hasPendingCreate():", "case false:"},
	{"a release is not awaited", "stackit/teardown_leftovers.go", "\tp.waiting = true\n\treturn nil\n}", "\treturn nil\n}"},
	{"a leftover is not read back", "stackit/teardown_leftovers.go", "p.waiting, failures = err == nil,", "p.waiting, failures = false,"},
	{"a delete is sent only once", "stackit/deletion.go", "return s.Status != d.status || time.Since(d.sentAt) >= d.speed.Real(deleteGrace[d.attempts-1])", "return false"},
	{"a delete is sent for ever", "stackit/deletion.go", "d.attempts, d.failedAt = 0, time.Now()\n\t\treturn notDeleted(r)", "d.attempts = 0"},
}
