// Package engine keeps the client's guarantees, for every kind of resource. A kind describes its
// requests in a [Store], and gets a [Collection] in return. There is one mechanism for each job:
//
//	recheck.go   when a 404 is believed
//	read.go      reading and listing, and telling the ledger
//	find.go      finding, also what is too new to be listed
//	ensure.go    find or create
//	stored.go    finding the resource whose ID a spec has stored
//	twins.go     withdrawing a resource that was created twice
//	write.go     locks, claims and read-modify-write
//	delete.go    sending one delete
//	deletion.go  seeing a delete through, for drive.go to block on or not
//	blocking.go  what a call that waits for the cloud sits out
//	wait.go      polling until something holds
//	schedule.go  when to poll
//	watch.go     the budget of idle watches, and what wakes them
//	planner.go   which reads share a list
//	role.go      doing without what the role forbids
package engine
