package stackit_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestEveryFieldOfEverySpecHasItsFate(t *testing.T) {
	tested := []string{
		testFates(t, serverKind(), (*stackit.Client).EnsureServer),
		testFates(t, nicKind(), (*stackit.Client).EnsureNIC),
		testFates(t, networkKind(), (*stackit.Client).EnsureNetwork),
		testFates(t, volumeKind(), (*stackit.Client).EnsureVolume),
		testFates(t, groupKind(), (*stackit.Client).EnsureSecurityGroup),
		testFates(t, publicIPKind(), (*stackit.Client).EnsurePublicIP),
		testFates(t, keyPairKind(), (*stackit.Client).EnsureKeyPair),
		testFates(t, credentialKind(), (*stackit.Client).EnsureLoadBalancerCredential),
		testFates(t, balancerKind(), (*stackit.Client).EnsureLoadBalancer),
	}
	for method := range reflect.TypeFor[*stackit.Client]().Methods() {
		argument := method.Type.In(method.Type.NumIn() - 1).Name()
		if strings.HasPrefix(method.Name, "Ensure") && strings.HasSuffix(argument, "Spec") {
			assert.Contains(t, tested, argument)
		}
	}
}

func TestProvisionAndUpdateGiveEachFieldTheSameFate(t *testing.T) {
	testFates(t, serverKind(), (*stackit.Client).ProvisionServer)

	balancers := balancerKind()
	delete(balancers.edits, "Listeners that the spec lacks") // Only an update removes them.
	testFates(t, balancers, func(c *stackit.Client, ctx context.Context, spec stackit.LoadBalancerSpec) (*stackit.LoadBalancer, stackit.Change, error) {
		lb, change, err := c.UpdateLoadBalancer(ctx, spec)
		if errors.Is(err, stackit.ErrLoadBalancerNotFound) {
			return c.EnsureLoadBalancer(ctx, spec)
		}
		return lb, change, err
	})
}

type ensureFunc[S, R any] func(*stackit.Client, context.Context, S) (*R, stackit.Change, error)

// testFates holds a kind's table, and its edits, against the fields of its spec. It returns the spec's name.
func testFates[S, R any](t *testing.T, kind specKind[S], ensure ensureFunc[S, R]) string {
	specType := reflect.TypeFor[S]()
	table := stackit.FatesOf(*new(S))
	rowOf := func(edited string) string {
		path, _, _ := strings.Cut(edited, " ")
		if table[path] == nil {
			path, _, _ = strings.Cut(path, ".")
		}
		return path
	}

	rows := map[string]bool{}
	for _, path := range fieldPaths(specType) {
		row := rowOf(path)
		rows[row] = true
		_, hasEdit := kind.edits[path]
		assert.NotEmpty(t, table[row], "%s.%s has no fate", specType.Name(), path)
		assert.Equal(t, !slices.Contains(table[row], stackit.FateSelects), hasEdit, "whether %s.%s has an edit", specType.Name(), path)
	}
	assert.Len(t, table, len(rows), "the table of %s has a row without a field", specType.Name())

	for edited, edit := range kind.edits {
		t.Run(specType.Name()+"."+edited, func(t *testing.T) {
			assert.Contains(t, table[rowOf(edited)], edit.fate())
			simulate(t, fake.Options{}, func(t *testing.T, w *world) { testEdit(t, w, kind.base(w), rowOf(edited), edit, ensure) })
		})
	}
	return specType.Name()
}

func (e specEdit[S]) fate() stackit.Fate {
	switch {
	case e.isRefused:
		return stackit.FateMismatch
	case e.shows != nil:
		return stackit.FateApplied
	}
	return stackit.FateUnknown
}

// fieldPaths returns a name such as "Pools.HealthCheck.Interval" for each field that has no fields itself.
func fieldPaths(structType reflect.Type) (paths []string) {
	for field := range structType.Fields() {
		inner := field.Type
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if inner.Kind() != reflect.Struct || inner.PkgPath() != structType.PkgPath() {
			paths = append(paths, field.Name)
			continue
		}
		for _, path := range fieldPaths(inner) {
			paths = append(paths, field.Name+"."+path)
		}
	}
	return paths
}

func testEdit[S, R any](t *testing.T, w *world, spec S, row string, edit specEdit[S], ensure ensureFunc[S, R]) {
	if edit.before != nil {
		edit.before(w, &spec)
	}
	original := made(ensure(w.client, w.ctx, spec))
	edit.edit(w, &spec)
	// The edit comes with a restart, so that the client remembers nothing.
	w.reconfigure(func(*stackit.Config) {})
	w.ClearCalls()
	testDriftChecks(t, w, original, spec, row, edit.fate())

	resource, change, err := ensure(w.client, w.ctx, spec)
	require.NotNil(t, resource, "%v", err)
	if edit.isRefused {
		require.ErrorIs(t, err, stackit.ErrSpecMismatch)
		failure, _ := errors.AsType[*stackit.Error](err)
		assert.Equal(t, []string{row}, fieldsOf(failure.Differences()))
		assert.Empty(t, w.Writes())
		return
	}
	require.NoError(t, err)
	if edit.shows == nil {
		assert.Equal(t, stackit.Unchanged, change)
		assert.Empty(t, w.Writes())
		return
	}
	assert.Equal(t, stackit.Updated, change)
	assert.True(t, edit.shows(w), "the cloud does not have the new value")
	assert.NotEqual(t, original, resource, "the result does not have the new value")
	testDriftChecks(t, w, resource, spec, row, stackit.FateUnknown)

	w.ClearCalls()
	changes(t, stackit.Unchanged)(changeOf(ensure(w.client, w.ctx, spec)))
	assert.Len(t, w.Calls(), 1, "a repeat costs one read")
}

// testDriftChecks checks that Satisfies and DiffServer see a difference in the row, unless it is unknown.
func testDriftChecks(t *testing.T, w *world, resource, spec any, row string, fate stackit.Fate) {
	isEqual := fate == stackit.FateUnknown
	switch spec := spec.(type) {
	case stackit.LoadBalancerSpec:
		assert.Equal(t, isEqual, w.LoadBalancers()[0].Satisfies(spec), "Satisfies")
	case stackit.ServerSpec:
		needsAnotherRead := []string{"ImageID", "BootVolume.SizeGB", "BootVolume.PerformanceClass", "ServiceAccountMails"}
		server, _ := resource.(*stackit.Server)
		assert.Equal(t, isEqual || slices.Contains(needsAnotherRead, row), server.Satisfies(spec), "Satisfies")

		writes := len(w.Writes())
		differences, err := w.client.DiffServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Len(t, w.Writes(), writes)
		if isEqual {
			assert.Empty(t, differences)
		} else {
			assert.Equal(t, []string{row}, fieldsOf(differences))
		}
	}
}

func fieldsOf(differences []stackit.Difference) (fields []string) {
	for _, d := range differences {
		fields = append(fields, d.Field)
	}
	return fields
}
