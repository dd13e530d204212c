package conformance

import "strconv"

func updateProbes() []testCase {
	return []testCase{
		probe("balancers/update_with_an_ephemeral_address", contested, "accepted", func(t *scope) string {
			update := ephemeralUpdate(t)
			t.note = update.message()
			return update.answer
		}),
		probe("balancers/unnamed_listener_gets_a_display_name", reliedOn, "displayName", func(t *scope) string {
			return balancerLifeAnswers(t).listenerName
		}),
		probe("pools/put_changes_the_version", assumed, "changed", func(t *scope) string { return writeAnswers(t).version }),
	}
}

// An updateAnswer is the reply to an update of a whole balancer.
type updateAnswer struct {
	reply
	// answer is the reply's outcome, unless the update cost the balancer its address.
	answer string
}

// ephemeralUpdate updates the shared balancer as the client does: with the flag for
// an ephemeral address, and without the address.
func ephemeralUpdate(t *scope) updateAnswer {
	return fixture(t, "ephemeral", func(t *scope) updateAnswer {
		b := t.sharedBalancer()
		r := t.putWhole(b, func(body object) { body["labels"].(object)["updated"] = "yes" })
		kept := t.get(balancerPath(b.Name)).ok(t).text("externalAddress") == b.ExternalIP.String()
		return updateAnswer{r, ifElse(kept, r.outcome(), "another address")}
	})
}

// updatableBalancer is like sharedBalancer, for a case that updates all of it. It
// skips the case if the backend refuses that, which is contested and so no failure.
func (t *scope) updatableBalancer() balancer {
	update := ephemeralUpdate(t)
	if update.answer != "accepted" {
		t.skip("the backend answers " + strconv.Quote(update.answer) + " to the update of a balancer with an ephemeral address")
	}
	return t.sharedBalancer()
}
