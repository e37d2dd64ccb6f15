package rollout

// ordered is the part of a rehearsal that follows the policy OrderedReady: a StatefulSet
// creates a pod only once those of all lower ordinals are ready.
type ordered struct {
	// notCreated has the pods that wait for a lower ordinal, by app.
	notCreated map[*app]map[*pod]bool
	// resumable are the apps among them that have gained a ready pod.
	resumable []*app
}

// firstNotReady returns nil if all of an app's pods are ready.
func (r *run) firstNotReady(app *app) *pod {
	for _, p := range app.pods {
		if !r.isReady[p.index] {
			return p
		}
	}
	return nil
}

// waitsForLowerOrdinal reports whether the replacement of a pod is not created yet, and notes that.
func (r *run) waitsForLowerOrdinal(p *pod) bool {
	app := p.app
	if !app.startsInOrder || r.ready[app.index] == len(app.pods)-1 || r.firstNotReady(app) == p {
		return false
	}
	if r.notCreated[app] == nil {
		r.notCreated[app] = map[*pod]bool{}
	}
	r.notCreated[app][p] = true
	return true
}

// createInOrder creates the pods whose turn has come, and reports whether there were any.
func (r *run) createInOrder() (progress bool) {
	for len(r.resumable) > 0 {
		app := r.resumable[0]
		r.resumable = r.resumable[1:]
		if p := r.firstNotReady(app); r.notCreated[app][p] {
			delete(r.notCreated[app], p)
			r.recreate(p)
			progress = true
		}
	}
	return progress
}
