package ledger

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/client/labels"
)

var identity = labels.Set{"machine": "a"}

var lag = Lag{List: time.Minute, Read: 10 * time.Second}

func withBooks(t *testing.T, test func(t *testing.T, book, otherProject Book)) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		test(t, l.Book(Scope{"p", "eu01", "NIC"}, lag), l.Book(Scope{"q", "eu01", "NIC"}, lag))
	})
}

func lookUp(book Book) *LookUp {
	return book.BeginLookUp(identity, Summary{Name: "a", Parent: "net", Labels: identity})
}

func begin(book Book) *Create { return lookUp(book).BeginCreate(book.Keys("used", "")) }

func TestACreateIsPendingUntilItIsRefusedResolvedOrExpires(t *testing.T) {
	withBooks(t, func(t *testing.T, book, other Book) {
		c := begin(book)
		time.Sleep(time.Hour)
		assert.True(t, book.HasPending("", identity), "one in flight never expires")
		assert.False(t, book.HasPending("another net", identity))
		assert.False(t, other.HasPending("", identity))
		c.Refused()
		assert.False(t, book.HasPending("", identity))

		begin(book).End(Summary{})
		assert.True(t, book.HasLost())
		assert.False(t, other.HasLost())
		time.Sleep(time.Minute)
		assert.False(t, book.HasPending("", identity))
		assert.Empty(t, book.ledger.creates.byLabel)
	})
}

func TestOnlyAnUnaccountedMatchResolvesALostCreate(t *testing.T) {
	withBooks(t, func(t *testing.T, book, other Book) {
		known, made := Summary{ID: "known", Parent: "net", Labels: identity}, Summary{ID: "made", Parent: "net", Labels: identity}
		begin(book).End(known)
		begin(book).End(Summary{})
		other.Observe(other.Mark(), slices.Values([]Summary{made}))
		book.Observe(book.Mark(), slices.Values([]Summary{known, {ID: "elsewhere", Labels: identity}, {ID: "unlabelled", Parent: "net"}}))
		assert.True(t, book.HasPending("", identity))

		book.Observe(book.Mark(), slices.Values([]Summary{made}))
		assert.False(t, book.HasPending("", identity))
		_, _, ok := book.Recent("made")
		assert.True(t, ok)
	})
}

func TestAListLearnsOfACreateThatExpiredWhileItWasInFlight(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		begin(book).End(Summary{ID: "1"})
		afterList := book.BeforeList("net", identity)
		time.Sleep(time.Hour)
		assert.Len(t, afterList(), 1)
		assert.Empty(t, book.BeforeList("net", identity)())
	})
}

func TestARecentCreateFollowsItsResource(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		begin(book).End(Summary{ID: "1"})
		relabelled := labels.Set{"machine": "b"}
		book.Relabel("1", relabelled)
		assert.Empty(t, book.BeforeList("", identity)())
		assert.True(t, book.HasRecentNamed("a"))
		book.MarkDeleting("1")
		assert.False(t, book.HasRecentNamed("a"))
		assert.Len(t, book.BeforeList("", relabelled)(), 1)
		book.Forget("1")
		assert.Empty(t, book.BeforeList("", relabelled)())
	})
}

func TestARecordLastsUntilItIsClosedOrIdle(t *testing.T) {
	withBooks(t, func(t *testing.T, book, other Book) {
		var records Records[int]
		open := func(b Book) *int { return records.Open(b.Key("a"), func() *int { return new(0) }) }
		*open(book) = 1
		assert.Zero(t, *open(other))
		time.Sleep(recordIdleTime)
		assert.Equal(t, 1, *open(book))
		time.Sleep(recordIdleTime + time.Second)
		assert.Zero(t, *open(book))
		*open(book) = 2
		records.Close(book.Key("a"))
		assert.Zero(t, *open(book))
	})
}

func TestWhatBeganLaterThanAMarkIsToldApart(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		before, made := book.Mark(), Summary{ID: "1", Parent: "net", Labels: identity}
		begin(book).End(Summary{})
		book.Observe(before, slices.Values([]Summary{made}))
		assert.True(t, book.HasLost())

		book.Observe(book.Mark(), slices.Values([]Summary{made}))
		time.Sleep(time.Second)
		book.MarkReadable(before, "1")
		assert.Equal(t, 9*time.Second, book.ReadLagLeft("1"))
		book.MarkReadable(book.Mark(), "1")
		assert.Zero(t, book.ReadLagLeft("1"))
	})
}

func TestACreateClaimsWhatItUsesWhileItIsRemembered(t *testing.T) {
	withBooks(t, func(t *testing.T, book, other Book) {
		unlock, err := book.Lock(t.Context(), "used")
		require.NoError(t, err)
		time.AfterFunc(time.Second, unlock)
		c, start := begin(book), time.Now()
		require.NoError(t, c.AwaitDeletes(t.Context()))
		assert.Equal(t, time.Second, time.Since(start))

		c.End(Summary{ID: "1"})
		assert.Len(t, book.Users("used"), 1)
		assert.Empty(t, other.Users("used"))
		names, _ := book.Uses("1", book)
		assert.Equal(t, []string{"used"}, names)
		time.Sleep(lag.List)
		assert.Empty(t, book.Users("used"))
		assert.Empty(t, book.ledger.creates.byUse)
	})
}

func TestAResourceThatIsListedBeforeItsCreateEndsIsNew(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		c := begin(book)
		book.Observe(book.Mark(), slices.Values([]Summary{{ID: "1", Parent: "net", Labels: identity}}))
		assert.Equal(t, lag.Read, book.ReadLagLeft("1"))
		c.Refused()
		assert.Equal(t, lag.Read, book.ReadLagLeft("1"), "the refusal may be a gateway's")
	})
}

func TestASightingResolvesACreateWhoseResponseIsLostAfterwards(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		c := begin(book)
		book.Observe(book.Mark(), slices.Values([]Summary{{ID: "1", Parent: "net", Labels: identity, Creating: true}}))
		c.End(Summary{})
		assert.Equal(t, lag.Read, book.ReadLagLeft("1"))
		assert.False(t, book.HasPending("", identity))
		made, _, _ := book.Recent("1")
		assert.True(t, made.Creating)
	})
}

func TestASightingThatAnotherCreateAccountsForResolvesNothing(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		c, made := begin(book), Summary{ID: "1", Parent: "net", Labels: identity}
		book.Observe(book.Mark(), slices.Values([]Summary{made}))
		begin(book).End(made)
		c.End(Summary{})
		assert.True(t, book.HasPending("", identity))
	})
}

func TestAListFromBeforeACreateResolvesNothingAndYetMayShowANewResource(t *testing.T) {
	for _, lost := range []bool{false, true} {
		withBooks(t, func(t *testing.T, book, _ Book) {
			sent := book.Mark()
			c := begin(book)
			if lost {
				c.End(Summary{})
			}
			book.Observe(sent, slices.Values([]Summary{{ID: "1", Parent: "net", Labels: identity}, {ID: "2", Parent: "net", Labels: identity}}))
			if !lost {
				c.End(Summary{})
			}
			assert.True(t, book.HasPending("", identity))
			assert.Equal(t, lag.Read, book.ReadLagLeft("1"))
			book.MarkReadable(book.Mark(), "1")
			assert.Zero(t, book.ReadLagLeft("1"))
			time.Sleep(lag.Read)
			assert.Zero(t, book.ReadLagLeft("2"))
			assert.Empty(t, book.ledger.creates.mayBeNew)
		})
	}
}

func TestALookUpIsOutOfDateOnceARivalBeginsOrIsRefused(t *testing.T) {
	for _, refused := range []bool{false, true} {
		withBooks(t, func(t *testing.T, book, other Book) {
			rival := func() { begin(book).End(Summary{ID: "1"}) }
			if refused {
				rival = begin(book).Refused
			}
			isOutdated := map[*LookUp]bool{
				lookUp(book): true,
				book.BeginLookUp(nil, Summary{Name: "a", Parent: "net"}): true,
				lookUp(other): false,
				book.BeginLookUp(identity, Summary{Parent: "another net"}):           false,
				book.BeginLookUp(labels.Set{"machine": "b"}, Summary{Parent: "net"}): false,
			}
			lookUp(book).End()
			rival()
			time.Sleep(time.Hour) // The rival is forgotten by then.
			for l, want := range isOutdated {
				assert.Equal(t, want, l.BeginCreate(nil) == nil, "%+v", l.planned.resource)
			}
			assert.NotNil(t, begin(book), "after a new look-up")
			assert.Empty(t, book.ledger.creates.lookUps)
		})
	}
}

func TestARefusedCreateCountsOnlyOnceItsResourceAppears(t *testing.T) {
	withBooks(t, func(t *testing.T, book, other Book) {
		begin(book).Refused()
		listed := slices.Values([]Summary{{ID: "unlabelled", Name: "a", Parent: "net"}, {ID: "1", Parent: "net", Labels: identity}})
		other.Observe(other.Mark(), listed)
		assert.Empty(t, book.Users("used"))
		assert.Empty(t, book.BeforeList("", identity)())

		book.Observe(book.Mark(), listed)
		assert.Equal(t, lag.Read, book.ReadLagLeft("1"))
		assert.Zero(t, book.ReadLagLeft("unlabelled"))
		assert.Len(t, book.Users("used"), 1)
		_, isCertain := book.Uses("1", book)
		assert.False(t, isCertain, "another process may have made it, from other parts")
	})
}

func TestARefusedCreateGetsOnlyWhatItsRetryHasNotMade(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		first, second := Summary{ID: "1", Parent: "net", Labels: identity}, Summary{ID: "2", Parent: "net", Labels: identity}
		refused := begin(book)
		refused.Refused()
		beforeRetry := book.Mark()
		retry := begin(book)
		book.Observe(beforeRetry, slices.Values([]Summary{second}))
		book.Observe(book.Mark(), slices.Values([]Summary{second}))
		retry.End(Summary{})
		assert.False(t, book.HasPending("", identity))

		book.Observe(book.Mark(), slices.Values([]Summary{second, first}))
		assert.Equal(t, "1", refused.resource.ID)
	})
}

func TestARefusedCreateExpiresWithoutATrace(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		begin(book).Refused()
		afterList := book.BeforeList("", identity)
		time.Sleep(lag.List)
		assert.Empty(t, afterList())
		assert.Empty(t, book.ledger.creates.refused)
	})
}

func TestOnlyTheFirstMatchIsTakenForACreateInFlight(t *testing.T) {
	withBooks(t, func(t *testing.T, book, _ Book) {
		sentBefore := book.Mark()
		begin(book).End(Summary{ID: "resolved"})
		c := book.BeginLookUp(labels.Set{"machine": "b"}, Summary{Name: "b", Parent: "net", Labels: labels.Set{"machine": "b"}}).BeginCreate(nil)
		book.Observe(sentBefore, slices.Values([]Summary{{ID: "twin", Parent: "net", Labels: identity}}))
		assert.Zero(t, book.ReadLagLeft("twin"), "the create with its identity is accounted for")

		book.Observe(book.Mark(), slices.Values([]Summary{
			{ID: "namesake", Name: "b", Parent: "net"},
			{ID: "elsewhere", Name: "b", Parent: "another net", Labels: c.identity},
			{ID: "first", Name: "b", Parent: "net", Labels: c.identity},
			{ID: "second", Name: "b", Parent: "net", Labels: c.identity},
		}))
		c.End(Summary{})
		assert.Equal(t, "first", c.resource.ID)
		assert.Zero(t, book.ReadLagLeft("second"))
	})
}
