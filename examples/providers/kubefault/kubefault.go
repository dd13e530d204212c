// Package kubefault makes each read and write of a controller-runtime client a point at which
// [faketest.Explore] tries its faults: a write fails, is lost or is the last before a crash, and a
// read fails or is stale.
package kubefault

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stackit-machinery/machinery/fake/faketest"
)

// Wrap returns a client for one life of a controller. Call it in a scenario's Start, with that
// function's context. The contexts of the client's calls need not come from it.
//
// Its reads can be stale, as those of a manager's client can. So where the controller has an
// uncached reader, give it kube itself. Those reads are then no points, and nor is a Watch.
func Wrap(start context.Context, kube client.WithWatch) client.WithWatch {
	write := func(verb string, obj any, subresource string, call func() error) error {
		restore := snapshot(obj)
		err := faketest.Write(start, pointName(verb+kindOf(obj), subresource), call)
		if err != nil {
			restore() // Even if the write has taken effect, no reply has told its result.
		}
		return err
	}
	names := &readNames{questions: map[string][]question{}}
	return interceptor.NewClient(kube, interceptor.Funcs{
		Get: func(ctx context.Context, _ client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			name := names.of(pointName("Get"+kindOf(obj), key.Namespace, key.Name), questionFor(obj))
			return read(start, name, obj, func(into client.Object) error { return kube.Get(ctx, key, into, opts...) })
		},
		List: func(ctx context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			options := new(client.ListOptions).ApplyOptions(opts)
			query := options.AsListOptions()
			// MatchingFields gives its terms in any order.
			terms := strings.Split(query.FieldSelector, ",")
			slices.Sort(terms)
			q := questionFor(list)
			q.limit = query.Limit
			q.page = query.Continue
			name := names.of(pointName("Get"+kindOf(list), options.Namespace, query.LabelSelector, strings.Join(terms, ",")), q)
			return read(start, name, list, func(into client.ObjectList) error { return kube.List(ctx, into, opts...) })
		},
		SubResourceGet: func(ctx context.Context, _ client.Client, sub string, obj, body client.Object, opts ...client.SubResourceGetOption) error {
			name := names.of(pointName("Get"+kindOf(obj), obj.GetNamespace(), obj.GetName(), sub), questionFor(body))
			return read(start, name, body, func(into client.Object) error { return kube.SubResource(sub).Get(ctx, obj, into, opts...) })
		},
		Create: func(ctx context.Context, _ client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			return write("Create", obj, "", func() error { return kube.Create(ctx, obj, opts...) })
		},
		Update: func(ctx context.Context, _ client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			return write("Update", obj, "", func() error { return kube.Update(ctx, obj, opts...) })
		},
		Patch: func(ctx context.Context, _ client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return write("Patch", obj, "", func() error { return kube.Patch(ctx, obj, patch, opts...) })
		},
		Apply: func(ctx context.Context, _ client.WithWatch, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			return write("Apply", obj, "", func() error { return kube.Apply(ctx, obj, opts...) })
		},
		Delete: func(ctx context.Context, _ client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			return write("Delete", obj, "", func() error { return kube.Delete(ctx, obj, opts...) })
		},
		DeleteAllOf: func(ctx context.Context, _ client.WithWatch, obj client.Object, opts ...client.DeleteAllOfOption) error {
			return write("DeleteAllOf", obj, "", func() error { return kube.DeleteAllOf(ctx, obj, opts...) })
		},
		SubResourceCreate: func(ctx context.Context, _ client.Client, sub string, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
			return write("Create", obj, sub, func() error { return kube.SubResource(sub).Create(ctx, obj, body, opts...) })
		},
		SubResourceUpdate: func(ctx context.Context, _ client.Client, sub string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
			return write("Update", obj, sub, func() error { return kube.SubResource(sub).Update(ctx, obj, opts...) })
		},
		SubResourcePatch: func(ctx context.Context, _ client.Client, sub string, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
			return write("Patch", obj, sub, func() error { return kube.SubResource(sub).Patch(ctx, obj, patch, opts...) })
		},
		SubResourceApply: func(ctx context.Context, _ client.Client, sub string, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
			return write("Apply", obj, sub, func() error { return kube.SubResource(sub).Apply(ctx, obj, opts...) })
		},
	})
}

// read fills obj with a copy of the result, as faketest keeps that.
func read[T runtime.Object](start context.Context, name string, obj T, call func(into T) error) error {
	result, err := faketest.Read(start, name, func() (T, error) {
		into := obj.DeepCopyObject().(T)
		err := call(into)
		return into, err
	})
	if err != nil {
		return err
	}
	assign(obj, result.DeepCopyObject())
	return nil
}

// snapshot returns a function that undoes any later change of an object.
func snapshot(obj any) (restore func()) {
	object, ok := obj.(runtime.Object)
	if !ok {
		return func() {} // An apply configuration cannot be copied.
	}
	before := object.DeepCopyObject()
	return func() { assign(object, before) }
}

func assign(to, from runtime.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

// A question is what tells two reads apart, beside their name.
type question struct {
	goType reflect.Type
	kind   schema.GroupVersionKind
	limit  int64
	page   string
}

func questionFor(obj runtime.Object) question {
	q := question{goType: reflect.TypeOf(obj)}
	switch obj.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		q.kind = obj.GetObjectKind().GroupVersionKind()
	}
	return q
}

// readNames gives each question a name of its own, so that a stale read returns what was asked for.
type readNames struct {
	mu        sync.Mutex
	questions map[string][]question
}

// of numbers a name from its second question on.
func (r *readNames) of(name string, q question) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.questions[name], q) {
		r.questions[name] = append(r.questions[name], q)
	}
	i := slices.Index(r.questions[name], q)
	if i == 0 {
		return name
	}
	return fmt.Sprint(name, "~", i+1)
}

// kindOf returns an unstructured object's kind, and the name of any other's type.
func kindOf(obj any) string {
	unstructured, ok := obj.(runtime.Unstructured)
	if ok {
		return unstructured.GetObjectKind().GroupVersionKind().Kind
	}
	return reflect.TypeOf(obj).Elem().Name()
}

// pointName has no slash, which would split the name of a subtest.
func pointName(parts ...string) string {
	return strings.ReplaceAll(strings.TrimRight(strings.Join(parts, "."), "."), "/", ".")
}
