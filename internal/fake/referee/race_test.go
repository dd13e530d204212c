package referee_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/referee"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

var contested = stackit.Labels{"a": "contested"}

// A raceGame is a race for a security group, whose lists lag by an hour.
type raceGame struct {
	*game
	race *referee.Race
}

func (g raceGame) create() (id string) {
	g.send("POST /security-groups", `{"name":"g","labels":{"a":"contested"}}`)
	staying := g.race.Staying()
	return staying[len(staying)-1].ID
}

// twins creates two groups, the second after the gap.
func (g raceGame) twins(gap time.Duration) (older, younger string) {
	older = g.create()
	time.Sleep(gap)
	return older, g.create()
}

func (g raceGame) withdraw(id string) { g.send("DELETE /security-groups/"+id, "") }

func (g raceGame) bootWith(group string) {
	g.send("POST /servers", `{"name":"b","machineType":"`+fake.MachineType+`","imageId":"`+fake.ImageID+
		`","networking":{"networkId":"`+g.network+`"},"securityGroups":["`+group+`"]}`)
}

func makersLive(sim.Fact, []sim.Fact) bool { return true }
func makersDied(sim.Fact, []sim.Fact) bool { return false }

func TestTheRulesOfARace(t *testing.T) {
	const byMaker, byAnother = true, false
	for name, c := range map[string]struct {
		want []referee.Rule
		play func(raceGame)
	}{
		"one resource": {nil, func(g raceGame) {
			g.create()
			assert.Equal(g.t, referee.NoTwins, g.race.End(makersLive))
		}},
		"withdrawn in time": {nil, func(g raceGame) {
			older, younger := g.twins(time.Second)
			g.race.Ready(older, byMaker)
			g.withdraw(younger)
			assert.Equal(g.t, 1, g.race.Withdrawals())
			assert.Equal(g.t, referee.Healed, g.race.End(makersLive))
			g.withdraw(older)
		}},
		"stays while its maker lives": {[]referee.Rule{referee.TwinStays}, func(g raceGame) {
			older, younger := g.twins(time.Second)
			g.race.Ready(older, byMaker)
			g.race.Ready(younger, byAnother)
			g.race.End(makersLive)
		}},
		"stays as its maker has died": {nil, func(g raceGame) {
			g.twins(time.Second)
			assert.Equal(g.t, referee.TwinsLeft, g.race.End(makersDied))
		}},
		"returned by its maker": {[]referee.Rule{referee.Withdrawn}, func(g raceGame) {
			older, _ := g.twins(0)
			g.race.Ready(older, byMaker)
			g.withdraw(older)
		}},
		"returned by another": {[]referee.Rule{referee.Withdrawn}, func(g raceGame) {
			older, _ := g.twins(time.Second)
			g.race.Ready(older, byAnother)
			g.withdraw(older)
		}},
		"returned by another in a tie": {nil, func(g raceGame) {
			older, _ := g.twins(time.Millisecond)
			g.race.Ready(older, byAnother)
			g.withdraw(older)
		}},
		"returned by another while both of a tie are withdrawn": {nil, func(g raceGame) {
			older, younger := g.twins(time.Millisecond)
			g.withdraw(younger)
			g.race.Ready(older, byAnother)
			g.withdraw(older)
		}},
		"returned afterwards": {[]referee.Rule{referee.Withdrawn}, func(g raceGame) {
			older, _ := g.twins(time.Second)
			g.withdraw(older)
			g.race.Ready(older, byAnother)
		}},
		"in use": {[]referee.Rule{referee.CutOff, referee.Withdrawn}, func(g raceGame) {
			_, younger := g.twins(time.Second)
			g.bootWith(younger)
			g.withdraw(younger)
		}},
		"an unlisted twin": {nil, func(g raceGame) {
			_, younger := g.twins(time.Minute)
			g.race.Alone(younger, time.Now())
		}},
		"a listed twin": {[]referee.Rule{referee.TwinHidden}, func(g raceGame) {
			_, younger := g.twins(2 * time.Hour)
			g.race.Alone(younger, time.Now())
		}},

		"made again after a restart": {nil, func(g raceGame) {
			g.Unique(stackit.KindSecurityGroup, contested)
			g.create()
			time.Sleep(time.Second)
			g.Forget()
			g.create()
		}},
		"made again after its forgotten twin has gone": {nil, func(g raceGame) {
			g.Unique(stackit.KindSecurityGroup, contested)
			forgotten := g.create()
			time.Sleep(time.Second)
			g.Forget()
			time.Sleep(time.Second)
			g.create()
			g.withdraw(forgotten)
			g.create()
		}},
		"made again beside its forgotten twin": {[]referee.Rule{referee.Duplicate}, func(g raceGame) {
			g.Unique(stackit.KindSecurityGroup, contested)
			g.create()
			time.Sleep(time.Second)
			g.Forget()
			time.Sleep(time.Second)
			g.create()
			g.create()
		}},
		"made twice after a restart": {[]referee.Rule{referee.Duplicate}, func(g raceGame) {
			g.Unique(stackit.KindSecurityGroup, contested)
			g.Forget()
			time.Sleep(time.Second)
			g.twins(time.Second)
		}},
		"made again although it was listed at the restart": {[]referee.Rule{referee.Duplicate}, func(g raceGame) {
			g.Unique(stackit.KindSecurityGroup, contested)
			g.create()
			time.Sleep(time.Hour)
			g.Forget()
			g.create()
		}},
		"taken from a forgotten server": {nil, func(g raceGame) {
			g.bootWith(g.group)
			g.Keep(g.Servers()[1].ID)
			g.Forget()
			g.withdraw(g.group)
		}},
		"taken from a listed server after a restart": {[]referee.Rule{referee.CutOff}, func(g raceGame) {
			g.Forget()
			g.deleteNIC()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGame(t)
				c.play(raceGame{g, g.Race(stackit.KindSecurityGroup, contested)})
				var got []referee.Rule
				for _, v := range g.Violations() {
					got = append(got, v.Rule)
				}
				assert.Equal(t, c.want, got, g.Err())
			})
		})
	}
}
