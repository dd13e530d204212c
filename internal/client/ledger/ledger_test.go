package ledger

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/auth"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

var identity = labels.Set{"machine": "a"}

var lag = Lag{List: time.Minute, Read: 10 * time.Second}

func withScopes(t *testing.T, test func(t *testing.T, scope, otherProject Scope)) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		test(t, l.Scope(Owner{ProjectID: "p"}, kind.NIC, lag), l.Scope(Owner{ProjectID: "q"}, kind.NIC, lag))
	})
}

func lookUp(scope Scope) *LookUp {
	return scope.BeginLookUp(identity, Summary{Name: "a", Parent: "net", Labels: identity})
}

func begin(scope Scope) *Create { return lookUp(scope).BeginCreate(scope.ByID("used", "")) }

func TestACreateIsPendingUntilItIsRefusedResolvedOrExpires(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, other Scope) {
		c := begin(scope)
		time.Sleep(time.Hour)
		assert.True(t, scope.HasPending("", identity), "one in flight never expires")
		assert.False(t, scope.HasPending("another net", identity))
		assert.False(t, other.HasPending("", identity))
		c.Refused(false)
		assert.False(t, scope.HasPending("", identity))

		begin(scope).End(Summary{})
		assert.True(t, scope.HasLost())
		assert.False(t, other.HasLost())
		time.Sleep(time.Minute)
		assert.False(t, scope.HasPending("", identity))
		assert.Empty(t, scope.ledger.log.byLabel)
	})
}

func TestOnlyAnUnaccountedMatchResolvesALostCreate(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, other Scope) {
		known, made := Summary{ID: "known", Parent: "net", Labels: identity}, Summary{ID: "made", Parent: "net", Labels: identity}
		begin(scope).End(known)
		begin(scope).End(Summary{})
		other.Observe(other.Mark(), made)
		scope.Observe(scope.Mark(), []Summary{known, {ID: "elsewhere", Labels: identity}, {ID: "unlabelled", Parent: "net"}}...)
		assert.True(t, scope.HasPending("", identity))

		scope.Observe(scope.Mark(), made)
		assert.False(t, scope.HasPending("", identity))
		_, ok := scope.Recent("made")
		assert.True(t, ok)
	})
}

func TestAListLearnsOfACreateThatExpiredWhileItWasInFlight(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		begin(scope).End(Summary{ID: "1"})
		afterList := scope.BeforeList("net", identity)
		time.Sleep(time.Hour)
		assert.Len(t, afterList(), 1)
		assert.Empty(t, scope.BeforeList("net", identity)())
	})
}

func TestARecentCreateFollowsItsResource(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		begin(scope).End(Summary{ID: "1"})
		relabelled := labels.Set{"machine": "b"}
		scope.RecordUpdate(Summary{ID: "1", Name: "b", Labels: relabelled})
		assert.Empty(t, scope.BeforeList("", identity)())
		assert.False(t, scope.HasRecentNamed("a"))
		assert.True(t, scope.HasRecentNamed("b"))
		scope.MarkDeleting("1")
		assert.False(t, scope.HasRecentNamed("b"))
		assert.Len(t, scope.BeforeList("", relabelled)(), 1)
		scope.Forget("1")
		assert.Empty(t, scope.BeforeList("", relabelled)())
	})
}

func TestARecordLastsUntilItIsDeletedOrIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var records Records[string, int]
		get := func() int {
			value, _ := records.Get("a")
			return value
		}
		records.Set("a", 1)
		time.Sleep(recordIdleTime)
		assert.Equal(t, 1, get())
		time.Sleep(recordIdleTime + time.Second)
		assert.Zero(t, get())
		records.Set("a", 2)
		records.Delete("a")
		assert.Zero(t, get())
	})
}

func TestA404IsDoubtedWhileAResourceIsBeingCreated(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		booting := Summary{ID: "1", Creating: true}
		for name, end := range map[string]func(){
			"it is read finished": func() { scope.ObserveByID(scope.Mark(), Summary{ID: "1"}) },
			"it is deleted":       func() { scope.MarkDeleting("1") },
			"it is not seen":      func() { time.Sleep(lag.Read) },
		} {
			scope.Observe(scope.Mark(), booting)
			time.Sleep(time.Second)
			scope.ObserveByID(scope.Mark(), booting)
			assert.Equal(t, lag.Read, scope.ReadLagLeft("1"), name)
			end()
			assert.Zero(t, scope.ReadLagLeft("1"), name)
		}
	})
}

func TestOnlyAnAccountsKindsAreSharedAmongProjects(t *testing.T) {
	var l Ledger
	ours := Owner{ProjectID: "p", Region: "eu01", Account: auth.Account{ID: "us"}}
	otherProject := Owner{ProjectID: "q", Region: "eu02", Account: ours.Account}
	otherAccount := Owner{ProjectID: "p", Region: "eu01", Account: auth.Account{ID: "them"}}
	ref := func(owner Owner, k *kind.Kind) Ref { return l.Scope(owner, k, lag).Ref("a") }
	assert.Equal(t, ref(ours, kind.KeyPair), ref(otherProject, kind.KeyPair))
	assert.NotEqual(t, ref(ours, kind.KeyPair), ref(otherAccount, kind.KeyPair))
	assert.Equal(t, ref(ours, kind.Server), ref(otherAccount, kind.Server))
	assert.NotEqual(t, ref(ours, kind.Server), ref(otherProject, kind.Server))
}

func TestWhatBeganLaterThanAMarkIsToldApart(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		before, made := scope.Mark(), Summary{ID: "1", Parent: "net", Labels: identity}
		begin(scope).End(Summary{})
		scope.Observe(before, made)
		assert.True(t, scope.HasLost())

		scope.Observe(scope.Mark(), made)
		time.Sleep(time.Second)
		scope.ObserveByID(before, made)
		assert.Equal(t, 9*time.Second, scope.ReadLagLeft("1"))
		scope.ObserveByID(scope.Mark(), made)
		assert.Zero(t, scope.ReadLagLeft("1"))
	})
}

func TestACreateClaimsWhatItUsesWhileItIsRemembered(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, other Scope) {
		time.AfterFunc(time.Second, scope.BeginDelete("used"))
		defer scope.BeginDelete("unused")()
		c, start := begin(scope), time.Now()
		require.NoError(t, c.AwaitDeletes(t.Context()))
		assert.Equal(t, time.Second, time.Since(start))

		c.End(Summary{ID: "1"})
		assert.Len(t, scope.Users("used", ""), 1)
		assert.Empty(t, other.Users("used", ""))
		names, _ := scope.Uses("1", scope)
		assert.Equal(t, []string{"used"}, names)
		time.Sleep(lag.List)
		assert.Empty(t, scope.Users("used", ""))
		assert.Empty(t, scope.ledger.log.claims)
	})
}

func TestAResourceThatIsListedBeforeItsCreateEndsIsNew(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		c := begin(scope)
		scope.Observe(scope.Mark(), []Summary{{ID: "1", Parent: "net", Labels: identity}}...)
		assert.Equal(t, lag.Read, scope.ReadLagLeft("1"))
		c.Refused(false)
		assert.Equal(t, lag.Read, scope.ReadLagLeft("1"), "the refusal may be a gateway's")
	})
}

func TestASightingResolvesACreateWhoseResponseIsLostAfterwards(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		c := begin(scope)
		scope.Observe(scope.Mark(), []Summary{{ID: "1", Parent: "net", Labels: identity, Creating: true}}...)
		c.End(Summary{})
		assert.Equal(t, lag.Read, scope.ReadLagLeft("1"))
		assert.False(t, scope.HasPending("", identity))
		made, _ := scope.Recent("1")
		assert.True(t, made.Creating)
	})
}

func TestASightingThatAnotherCreateAccountsForResolvesNothing(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		c, made := begin(scope), Summary{ID: "1", Parent: "net", Labels: identity}
		scope.Observe(scope.Mark(), made)
		begin(scope).End(made)
		c.End(Summary{})
		assert.True(t, scope.HasPending("", identity))
	})
}

func TestAListFromBeforeACreateResolvesNothingAndYetMayShowANewResource(t *testing.T) {
	for _, lost := range []bool{false, true} {
		withScopes(t, func(t *testing.T, scope, _ Scope) {
			sent := scope.Mark()
			c := begin(scope)
			if lost {
				c.End(Summary{})
			}
			scope.Observe(sent, []Summary{{ID: "1", Parent: "net", Labels: identity}, {ID: "2", Parent: "net", Labels: identity}}...)
			if !lost {
				c.End(Summary{})
			}
			assert.True(t, scope.HasPending("", identity))
			assert.Equal(t, lag.Read, scope.ReadLagLeft("1"))
			scope.ObserveByID(scope.Mark(), Summary{ID: "1", Parent: "net", Labels: identity})
			assert.Zero(t, scope.ReadLagLeft("1"))
			time.Sleep(lag.Read)
			assert.Zero(t, scope.ReadLagLeft("2"))
		})
	}
}

func TestALookUpIsOutOfDateOnceARivalBeginsOrIsRefused(t *testing.T) {
	for _, refused := range []bool{false, true} {
		withScopes(t, func(t *testing.T, scope, other Scope) {
			rival := func() { begin(scope).End(Summary{ID: "1"}) }
			if refused {
				create := begin(scope)
				rival = func() { create.Refused(false) }
			}
			isOutdated := map[*LookUp]bool{
				lookUp(scope): true,
				scope.BeginLookUp(nil, Summary{Name: "a", Parent: "net"}): true,
				lookUp(other): false,
				scope.BeginLookUp(identity, Summary{Parent: "another net"}):           false,
				scope.BeginLookUp(labels.Set{"machine": "b"}, Summary{Parent: "net"}): false,
			}
			lookUp(scope).End()
			rival()
			time.Sleep(time.Hour) // The rival is forgotten by then.
			for l, want := range isOutdated {
				assert.Equal(t, want, l.BeginCreate(nil) == nil, "%+v", l.planned.resource)
			}
			assert.NotNil(t, begin(scope), "after a new look-up")
			assert.Empty(t, scope.ledger.log.lookUps)
		})
	}
}

func TestARefusedCreateCountsOnlyOnceItsResourceAppears(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, other Scope) {
		begin(scope).Refused(false)
		listed := []Summary{{ID: "unlabelled", Name: "a", Parent: "net"}, {ID: "1", Parent: "net", Labels: identity}}
		other.Observe(other.Mark(), listed...)
		assert.Empty(t, scope.Users("used", ""))
		assert.Empty(t, scope.BeforeList("", identity)())

		scope.Observe(scope.Mark(), listed...)
		assert.Equal(t, lag.Read, scope.ReadLagLeft("1"))
		assert.Zero(t, scope.ReadLagLeft("unlabelled"))
		assert.Len(t, scope.Users("used", ""), 1)
		_, isCertain := scope.Uses("1", scope)
		assert.False(t, isCertain, "another process may have made it, from other parts")
	})
}

func TestARefusedCreateGetsOnlyWhatItsRetryHasNotMade(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		first, second := Summary{ID: "1", Parent: "net", Labels: identity}, Summary{ID: "2", Parent: "net", Labels: identity}
		refused := begin(scope)
		refused.Refused(false)
		beforeRetry := scope.Mark()
		retry := begin(scope)
		scope.Observe(beforeRetry, second)
		scope.Observe(scope.Mark(), second)
		retry.End(Summary{})
		assert.False(t, scope.HasPending("", identity))

		scope.Observe(scope.Mark(), second, first)
		assert.Equal(t, "1", refused.resource.ID)
	})
}

func TestARefusedCreateExpiresWithoutATrace(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		begin(scope).Refused(false)
		afterList := scope.BeforeList("", identity)
		time.Sleep(lag.List)
		assert.Empty(t, afterList())
		assert.Empty(t, scope.ledger.log.unresolved)
	})
}

func TestOnlyTheFirstMatchIsTakenForACreateInFlight(t *testing.T) {
	withScopes(t, func(t *testing.T, scope, _ Scope) {
		sentBefore := scope.Mark()
		begin(scope).End(Summary{ID: "resolved"})
		c := scope.BeginLookUp(labels.Set{"machine": "b"}, Summary{Name: "b", Parent: "net", Labels: labels.Set{"machine": "b"}}).BeginCreate(nil)
		scope.Observe(sentBefore, []Summary{{ID: "twin", Parent: "net", Labels: identity}}...)
		assert.Zero(t, scope.ReadLagLeft("twin"), "the create with its identity is accounted for")

		scope.Observe(scope.Mark(), []Summary{
			{ID: "namesake", Name: "b", Parent: "net"},
			{ID: "elsewhere", Name: "b", Parent: "another net", Labels: c.identity},
			{ID: "first", Name: "b", Parent: "net", Labels: c.identity},
			{ID: "second", Name: "b", Parent: "net", Labels: c.identity},
		}...)
		c.End(Summary{})
		assert.Equal(t, "first", c.resource.ID)
		assert.Zero(t, scope.ReadLagLeft("second"))
	})
}
