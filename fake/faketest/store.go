package faketest

import (
	"context"
	"errors"
	"reflect"
)

// errStore is the failure of a [Read] or a [Write].
var errStore = errors.New("faketest: the connection to the store broke")

// Write calls write, which changes something that outlives the controller and is not in the cloud,
// such as a Kubernetes object. It makes that a point at which [Explore] tries these faults:
//
//   - error: Write returns an error, before or after it has called write.
//   - lost: Write returns nil without calling write, as if someone had overwritten the change.
//     That step does not count as done.
//   - crash: the controller stops dead, before or after the write.
//
// The name must be the same in each run. ctx must come from that of Start or of a [Step]. With any
// other, Write only calls write.
func Write(ctx context.Context, name string, write func() error) error {
	p, ok := ctx.Value(processKey{}).(*process)
	if !ok {
		return write()
	}
	if !p.mayGoOn() {
		return p.freeze()
	}
	f := p.runner.arrive(visit{kind: storeWrite, name: name, isWrite: true})
	var err error
	if !f.prevents() {
		err = write()
	}
	if f.action == fail {
		err = errStore
	}
	p.runner.leaveStore(p, name, f, err)
	if !p.yield() {
		return p.freeze()
	}
	return err
}

// Read is like [Write], for a read. Its faults are:
//
//   - error: Read returns an error.
//   - stale: Read returns what this controller's previous Read of that name returned, as a cache that
//     lags does. That step does not count as done.
//
// Read keeps the result. So read must return a copy, and the caller must not change what that points to.
func Read[T any](ctx context.Context, name string, read func() (T, error)) (T, error) {
	p, ok := ctx.Value(processKey{}).(*process)
	if !ok {
		return read()
	}
	var zero T
	if !p.mayGoOn() {
		return zero, p.freeze()
	}
	var got result[T]
	got.value, got.err = read()
	kept, _ := p.reads.Load(name)
	previous, hasPrevious := kept.(result[T])
	f := p.runner.arrive(visit{kind: storeRead, name: name, hasChanged: hasPrevious && !reflect.DeepEqual(previous, got)})
	switch {
	case f.action == fail:
		got = result[T]{err: errStore}
	case f.action == serveStale && hasPrevious:
		got = previous
	default:
		p.reads.Store(name, got)
	}
	p.runner.leaveStore(p, name, f, got.err)
	if !p.yield() {
		return zero, p.freeze()
	}
	return got.value, got.err
}

type result[T any] struct {
	value T
	err   error
}
