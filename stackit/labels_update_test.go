package stackit_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestUpdateLabelsSetsAndRemovesForEveryKind(t *testing.T) {
	type labelled func(*fixture) (id string, labels stackit.Labels)
	kinds := map[stackit.ResourceKind]labelled{
		stackit.KindServer: func(f *fixture) (string, stackit.Labels) { return f.serverID, f.Servers()[0].Labels },
		stackit.KindNIC: func(f *fixture) (string, stackit.Labels) {
			return f.nicID, found(f.client.GetNIC(f.ctx, f.nicID)).Labels
		},
		stackit.KindNetwork:       func(f *fixture) (string, stackit.Labels) { return f.networkID, f.Networks()[1].Labels },
		stackit.KindVolume:        func(f *fixture) (string, stackit.Labels) { return f.volumeID, f.Volumes()[1].Labels },
		stackit.KindSecurityGroup: func(f *fixture) (string, stackit.Labels) { return f.groupID, f.SecurityGroups()[0].Labels },
		stackit.KindPublicIP:      func(f *fixture) (string, stackit.Labels) { return f.ip.ID, f.PublicIPs()[0].Labels },
		stackit.KindKeyPair:       func(f *fixture) (string, stackit.Labels) { return "the-key", f.KeyPairs()[0].Labels },
		stackit.KindLoadBalancer:  func(f *fixture) (string, stackit.Labels) { return "lb", f.LoadBalancers()[0].Labels },
	}
	for kind, read := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			simulate(t, fake.Options{}, func(t *testing.T, w *world) {
				f := newFixture(w)
				id, want := read(f)
				update := func(edit stackit.LabelEdit) {
					w.updatesOnce(func() (stackit.Change, error) { return w.client.UpdateLabels(w.ctx, kind, id, edit) })
					assert.Len(t, w.Calls(), 1)
				}
				update(stackit.LabelEdit{Set: stackit.Labels{"x.io/old": "1", "kept": "1"}})
				update(stackit.LabelEdit{Set: stackit.Labels{"kept": ""}, Remove: []string{"x.io/old", "absent"}})

				_, got := read(f)
				assert.Len(t, got, len(want)+1)
				assert.Subset(t, got, want)
				assert.Subset(t, got, stackit.Labels{"kept": ""})
				assert.ErrorIs(t, errOf(w.client.UpdateLabels(w.ctx, kind, absentID, stackit.LabelEdit{})), stackit.ErrNotFound)
			})
		})
	}
}

func found[R any](r R, err error) R { return made(r, stackit.Unchanged, err) }

func TestUpdateLabelsRefusesBadInputBeforeAnyRequest(t *testing.T) {
	type input struct {
		kind stackit.ResourceKind
		edit stackit.LabelEdit
	}
	simulateEach(t, fake.Options{}, map[string]input{
		"has labels":      {stackit.KindLoadBalancerCredential, stackit.LabelEdit{}},
		"also in Set":     {stackit.KindServer, stackit.LabelEdit{Set: newLabel, Remove: []string{"new"}}},
		"is also in Set":  {stackit.KindLoadBalancer, stackit.LabelEdit{Set: stackit.Labels{"a/b": ""}, Remove: []string{"a.b"}}},
		"reserved prefix": {stackit.KindServer, stackit.LabelEdit{Remove: []string{"stackit-x"}}},
		"Set value":       {stackit.KindServer, stackit.LabelEdit{Set: stackit.Labels{"a": "b c"}}},
	}, func(t *testing.T, w *world, c input) {
		err := errOf(w.client.UpdateLabels(w.ctx, c.kind, absentID, c.edit))
		assert.ErrorIs(t, err, stackit.ErrInvalid)
		assert.ErrorContains(t, err, strings.ReplaceAll(path.Base(t.Name()), "_", " "))
		assert.Empty(t, w.Calls())
	})
}

func TestALabelThatIsSetFindsAServerThatIsNotListedYet(t *testing.T) {
	simulate(t, fake.Options{ListLag: time.Minute}, func(t *testing.T, w *world) {
		id := w.ensure(w.spec("a"), stackit.Created).ID
		changes(t, stackit.Updated)(w.client.UpdateLabels(w.ctx, stackit.KindServer, id, stackit.LabelEdit{Set: newLabel}))
		assert.Equal(t, id, found(w.client.FindServer(w.ctx, newLabel)).ID)
	})
}
