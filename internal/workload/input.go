package workload

import (
	"context"
	"errors"

	"github.com/nodekit/nodekit/internal/manifest"
)

// ReadPaths is Read for the documents of some paths. It refuses a path with nothing of
// use in it, which would pass for a clean result.
func ReadPaths(ctx context.Context, contents *manifest.Contents, opts Options) (*Set, error) {
	documents := contents.Documents
	set, err := Read(ctx, documents, opts)
	if err != nil {
		return nil, contents.Trace(err)
	}
	files := set.Files
	for _, unchecked := range set.MakePods { // these are not skipped silently
		files = append(files, unchecked.File)
	}
	for _, d := range documents {
		if d.Kind == "Node" && len(set.Files) > 0 { // they tell of the pools
			files = append(files, d.File)
		}
	}
	var errs []error
	for _, path := range contents.PathsWithout(files) {
		errs = append(errs, &manifest.Error{
			File: manifest.FileName(path), Message: "there is no workload here",
			Fix: "give rendered Pods, Deployments, StatefulSets, ReplicaSets, Jobs, CronJobs or DaemonSets",
		})
	}
	return set, contents.Explain(errors.Join(errs...))
}
