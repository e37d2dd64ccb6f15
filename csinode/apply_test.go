package csinode_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/csinode"
)

// recorder notes the order of requests, and accepts all but those it is told to
// fail. What a server accepts is tested against real ones, in internal/e2e/csinode.
type recorder struct {
	stored   *storagev1.CSINode
	requests []string
	fail     map[int]error // by position in requests
	after    func(request int)
}

func (r *recorder) write(ctx context.Context, verb string, node *storagev1.CSINode, dryRun []string) (*storagev1.CSINode, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	request := verb
	if len(dryRun) > 0 {
		request = "dry-run " + verb
	} else if node != nil {
		for _, d := range node.Spec.Drivers {
			request += " " + d.Name + "=" + d.NodeID
		}
	}
	n := len(r.requests)
	r.requests = append(r.requests, request)
	if r.after != nil {
		defer r.after(n)
	}
	if r.fail[n] != nil || len(dryRun) > 0 {
		return nil, r.fail[n]
	}
	if r.stored = node; node != nil {
		node.UID = "mirror-uid"
		node.ResourceVersion += "1"
	}
	return node, nil
}

func (r *recorder) Create(ctx context.Context, node *storagev1.CSINode, opts metav1.CreateOptions) (*storagev1.CSINode, error) {
	return r.write(ctx, "create", node, opts.DryRun)
}

func (r *recorder) Update(ctx context.Context, node *storagev1.CSINode, opts metav1.UpdateOptions) (*storagev1.CSINode, error) {
	if node.UID != r.stored.UID || node.ResourceVersion != r.stored.ResourceVersion {
		return nil, errors.New("an update without the stored UID and resourceVersion")
	}
	return r.write(ctx, "update", node, opts.DryRun)
}

func (r *recorder) Delete(ctx context.Context, _ string, opts metav1.DeleteOptions) error {
	if !cmp.Equal(opts.Preconditions, &metav1.Preconditions{UID: &r.stored.UID, ResourceVersion: &r.stored.ResourceVersion}) {
		return errors.New("a delete without the stored UID and resourceVersion")
	}
	_, err := r.write(ctx, "delete", nil, opts.DryRun)
	return err
}

var (
	errServer    = apierrors.NewInternalError(errors.New("etcd is down"))
	errForbidden = apierrors.NewForbidden(storagev1.Resource("csinodes"), name, errors.New("denied"))
)

// changed returns a node whose disk driver has a new nodeID.
func changed(t *testing.T) *fixture {
	f := mirrored(t)
	f.source.Spec.Drivers[0].NodeID = "i-2"
	return f
}

// replaceElsewhere tries a replacement on another node.
func replaceElsewhere(t *testing.T, gate *csinode.Gate) error {
	f := changed(t)
	f.node.Name, f.mirror.Name = "other", "other"
	_, err := csinode.Apply(t.Context(), &recorder{stored: f.mirror}, f.plan(kubeocean(t)), gate)
	return err
}

func TestReplacement(t *testing.T) {
	const (
		remove  = "update nfs.example=worker-1"
		add     = "update disk.example=i-2 nfs.example=worker-1"
		restore = "update disk.example=i-1 nfs.example=worker-1"
		dry     = "dry-run update"
	)
	for _, tc := range []struct {
		name               string
		fail               map[int]error
		want               []string // after the dry run of a create
		err, missingDriver bool
	}{
		{"accepted", nil, []string{dry, remove, add}, false, false},
		{"create refuses the entry", map[int]error{0: errForbidden}, nil, true, false},
		{"update refuses the entry", map[int]error{1: errForbidden}, []string{dry, dry}, true, false},
		{"update refuses the placeholder's name", map[int]error{1: errForbidden, 2: errForbidden}, []string{dry, dry, dry, remove, add}, false, false},
		{"update refuses everything", map[int]error{1: errForbidden, 2: errForbidden, 3: errForbidden}, []string{dry, dry, dry}, true, false},
		{"removal refused", map[int]error{2: errForbidden}, []string{dry, remove}, true, false},
		{"removal may have landed", map[int]error{2: errServer}, []string{dry, remove}, true, true},
		{"error in between", map[int]error{3: errServer}, []string{dry, remove, add}, true, true},
		{"refused after all", map[int]error{3: errForbidden}, []string{dry, remove, add, restore}, true, false},
		{"old entry refused too", map[int]error{3: errForbidden, 4: errForbidden}, []string{dry, remove, add, restore}, true, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f, gate, id := changed(t), csinode.NewGate(), kubeocean(t)
			client := &recorder{stored: f.mirror, fail: tc.fail}
			result, err := csinode.Apply(t.Context(), client, f.plan(id), gate)
			if diff := cmp.Diff(append([]string{"dry-run create"}, tc.want...), client.requests); diff != "" {
				t.Errorf("requests (-want +got):\n%s", diff)
			}
			if (err != nil) != tc.err || errors.Is(err, csinode.ErrDriverMissing) != tc.missingDriver || (len(result.Steps) == 0) != tc.err {
				t.Errorf("steps %v, error %v", result.Steps, err)
			}
			if err := replaceElsewhere(t, gate); errors.Is(err, csinode.ErrPostponed) != tc.missingDriver {
				t.Errorf("on another node: %v", err)
			}

			f.mirror, client.fail = client.stored, nil
			if _, err := csinode.Apply(t.Context(), client, f.plan(id), gate); err != nil {
				t.Errorf("the next pass: %v", err)
			}
			if err := replaceElsewhere(t, gate); err != nil {
				t.Errorf("on another node after that: %v", err)
			}
		})
	}
}

func TestCancelNeverSplitsAReplacement(t *testing.T) {
	for cancelAfter, want := range []string{"i-1", "i-1", "i-2", "i-2"} {
		ctx, cancel := context.WithCancel(t.Context())
		f := changed(t)
		client := &recorder{stored: f.mirror, after: func(request int) {
			if request == cancelAfter {
				cancel()
			}
		}}
		_, err := csinode.Apply(ctx, client, f.plan(kubeocean(t)), nil)
		cancel()
		if got := client.stored.Spec.Drivers[0].NodeID; got != want || (err == nil) != (want == "i-2") {
			t.Errorf("cancelled after request %d: nodeID %q, error %v", cancelAfter, got, err)
		}
	}
}

func TestGateExpect(t *testing.T) {
	f, gate, id := mirrored(t), csinode.NewGate(), kubeocean(t)
	if gate.Expect(f.plan(id)) {
		t.Error("a mirror in step is expected to gain a driver")
	}
	f.mirror.Spec.Drivers = nil
	if !gate.Expect(f.plan(id)) {
		t.Error("a mirror without drivers is not expected to gain one")
	}
	for _, tc := range []struct {
		answer error
		holds  bool
	}{{errServer, true}, {errForbidden, false}} {
		_, err := csinode.Apply(t.Context(), &recorder{stored: f.mirror, fail: map[int]error{0: tc.answer}}, f.plan(id), gate)
		other := replaceElsewhere(t, gate)
		if errors.Is(err, csinode.ErrDriverMissing) != tc.holds || errors.Is(other, csinode.ErrPostponed) != tc.holds {
			t.Errorf("after %v: error %v; on another node: %v", tc.answer, err, other)
		}
	}
}

func TestDelete(t *testing.T) {
	resource := storagev1.Resource("csinodes")
	for _, tc := range []struct {
		answer error
		ok     bool
	}{
		{nil, true},
		{apierrors.NewNotFound(resource, name), true},
		{apierrors.NewGenericServerResponse(404, "DELETE", resource, name, "no route", 0, true), false},
	} {
		f := mirrored(t)
		f.node = nil
		if _, err := csinode.Apply(t.Context(), &recorder{stored: f.mirror, fail: map[int]error{0: tc.answer}}, f.plan(kubeocean(t)), nil); (err == nil) != tc.ok {
			t.Errorf("answer %v: error %v", tc.answer, err)
		}
	}
}

func TestApplyRefusesUnsafePlans(t *testing.T) {
	unversioned, foreign := changed(t), mirrored(t)
	unversioned.mirror.ResourceVersion, foreign.mirror.Labels = "", nil
	for want, plan := range map[string]csinode.Plan{
		"not made by Diff":          {Name: name, Steps: []csinode.Step{{Action: csinode.ActionDelete}}},
		"no UID or resourceVersion": unversioned.plan(kubeocean(t)),
		"not this binding's":        foreign.plan(kubeocean(t)),
	} {
		client := &recorder{}
		if _, err := csinode.Apply(t.Context(), client, plan, nil); err == nil || !strings.Contains(err.Error(), want) || len(client.requests) > 0 {
			t.Errorf("requests %v, error %v, want %q", client.requests, err, want)
		}
	}
}
