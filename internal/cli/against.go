package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/config"
	"github.com/nodekit/nodekit/internal/gitref"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/plan"
)

// mergeBase is the commit that plan --against compares the work tree with.
type mergeBase struct {
	*gitref.Tree
	ref string
}

// planInputs are the four inputs of a plan.
type planInputs struct{ before, after, workloadsBefore, workloads manifest.Input }

func (b mergeBase) inputs(t target) (planInputs, error) {
	var before, after []string
	for _, path := range t.Pools {
		switch was, is := exists(b.Tree, path), exists(manifest.OS{}, path); {
		case path == "-" || manifest.IsCluster(path) || (was || is) && !b.Versioned(path):
			return planInputs{}, b.notVersioned(path, "give BEFORE and AFTER instead of --against")
		case was && is:
			before, after = append(before, path), append(after, path)
		case was:
			before = append(before, path)
		default: // if it exists on neither side, reading it gives the error
			after = append(after, path)
		}
	}
	in := planInputs{before: b.input(t.poolFiles, t.Pools, before), after: t.poolFiles.InputOf(t.Pools, after)}
	in.workloadsBefore, in.workloads = b.workloads(t)
	return in, nil
}

// workloads returns the workloads of both sides. Paths that git does not track, such as a dump or a
// render, are used for both.
func (b mergeBase) workloads(t target) (before, after manifest.Input) {
	var tracked, others []string
	for _, path := range t.Workloads {
		if path != "-" && !manifest.IsCluster(path) && b.Tracked(path) {
			tracked = append(tracked, path)
		} else {
			others = append(others, path)
		}
	}
	if len(t.WorkloadsBefore) > 0 || len(tracked) == 0 {
		return t.workloadFiles.Input(t.WorkloadsBefore...), t.workloadFiles.Input(t.Workloads...)
	}
	shared := t.workloadFiles.Input(others...).Once()
	existed := slices.DeleteFunc(slices.Clone(tracked), func(path string) bool { return !exists(b.Tree, path) })
	remain := slices.DeleteFunc(slices.Clone(tracked), func(path string) bool {
		return slices.Contains(existed, path) && !exists(manifest.OS{}, path)
	})
	if len(remain)+len(others) == 0 { // reading them gives the error
		remain = tracked
	}
	return b.input(t.workloadFiles, tracked, existed).And(shared), t.workloadFiles.InputOf(tracked, remain).And(shared)
}

func (b mergeBase) input(files *manifest.Reader, names, paths []string) manifest.Input {
	old := *files
	old.Files = b.Tree
	return old.InputOf(names, paths).At(b.ref)
}

// exists is true of a file that cannot be read, too, so that reading it gives the error.
func exists(files manifest.FileSystem, path string) bool {
	_, err := files.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// checkComparison reports what only git can tell about a plan's paths: a changed submodule that is not checked out,
// a pool file that is ignored, or a file that was moved in from another path.
func (b mergeBase) checkComparison(ctx context.Context, t target, pools []plan.Pool) (findings report.Findings, err error) {
	changes, err := b.Changes()
	if err != nil {
		return nil, fmt.Errorf("--against: %w", err)
	}
	warn := func(file, message, fix string) {
		findings = append(findings, report.Location{File: file}.Finding(report.Warning, rules.NotEvaluated, message, fix))
	}
	for _, path := range changes.MissingSubmodules {
		if anyPathContains(slices.Concat(t.Pools, t.Workloads), path) {
			warn(path, "this submodule changes and is not checked out, so what it holds is not planned",
				"run git submodule update --init, or check out with submodules: true")
		}
	}
	findings = append(findings, movedWorkloads(ctx, t, changes.Moves)...)
	created := sets.New[string]() // the real paths of the new pools
	for _, pool := range pools {
		if pool.Action == plan.ActionCreate {
			created.Insert(manifest.OS{}.RealPath(pool.File))
		}
	}
	if created.Len() == 0 {
		return findings, nil
	}
	if ignored, err := b.Ignored(sets.List(created)); err != nil {
		return nil, fmt.Errorf("--against: %w", err)
	} else if len(ignored) > 0 {
		return nil, b.notVersioned(ignored[0], "leave it out with --exclude, or give BEFORE and AFTER instead of --against")
	}
	for _, move := range changes.Moves {
		isNewPool := created.Has(manifest.OS{}.RealPath(move.To)) || manifest.IsKustomization(move.To) && anyPathContains(t.Pools, move.To)
		if isNewPool && !anyPathContains(t.Pools, move.From) {
			warn(move.To, fmt.Sprintf("git sees this as moved from %s, which is not among the paths, so its pools are planned as new", move.From),
				"give the old path too, so that they are compared")
		}
	}
	return findings, nil
}

// movedWorkloads warns of the first file of workloads that is moved into the workloads' paths, or out of them.
func movedWorkloads(ctx context.Context, t target, moves []gitref.Move) report.Findings {
	for _, move := range moves {
		was, is := anyPathContains(t.Workloads, move.From), anyPathContains(t.Workloads, move.To)
		if was == is || is && len(t.WorkloadsBefore) > 0 {
			continue
		}
		// A file that cannot be read holds none, or is reported where it is read.
		contents, _ := t.workloadFiles.Input(move.To).Load(ctx)
		if !slices.ContainsFunc(contents.Documents, workload.IsWorkloadOrBudget) {
			continue
		}
		effect := "which is not among the paths, so its workloads are planned as new"
		if was {
			effect = "and it is no longer among the paths, so its workloads are not checked"
		}
		return report.Findings{report.Location{File: move.To}.Finding(report.Warning, rules.NotEvaluated,
			"git sees this as moved from "+move.From+", "+effect, "give both paths as workloads")}
	}
	return nil
}

// notVersioned is the error for a path that git does not track. Its pools would be planned as new,
// which hides every change to them.
func (b mergeBase) notVersioned(path, fix string) error {
	return &manifest.Error{File: manifest.FileName(path), Message: "git does not keep this, so it has no version at " + b.ref, Fix: fix}
}

// anyPathContains reports whether one of the paths is a file, or a folder above it.
func anyPathContains(paths []string, file string) bool {
	return len(manifest.PathsWithout(paths, []string{file})) < len(paths)
}

// droppedPools warns of pools that the configuration listed at the merge base and lists no longer.
// Their deletion or move would be in no cluster's plan.
func (b mergeBase) droppedPools(c *config.Config) (findings report.Findings) {
	file, err := b.Open(c.File)
	if err != nil || len(c.Clusters) == 0 {
		return nil
	}
	defer file.Close() //nolint:errcheck // only read
	text, _ := io.ReadAll(file)
	// Errors are ignored: the change may be the one that repairs a broken configuration.
	old, _ := config.Parse(c.File, text, func(_, _ string) error { return nil })
	if old == nil {
		return nil
	}
	var listed []string
	for _, cluster := range c.Clusters {
		listed = append(listed, cluster.Pools...)
	}
	for _, cluster := range old.Clusters {
		for _, path := range cluster.Pools {
			if !anyPathContains(listed, path) {
				findings = append(findings, report.Location{File: c.File}.Finding(report.Warning, rules.NotEvaluated,
					fmt.Sprintf("at %s, the cluster %s had pools in %s, which is no longer listed, so what happens to them is not planned", b.ref, cluster.Name, path),
					"keep the path in the list for this change, even if it is deleted"))
			}
		}
	}
	return findings
}

// openMergeBase looks for the repository from the first of some paths.
func openMergeBase(ctx context.Context, ref string, paths []string) (mergeBase, error) {
	from := "."
	if _, err := os.Stat(paths[0]); err == nil {
		from = paths[0]
	}
	tree, err := gitref.MergeBase(ctx, from, ref)
	if err != nil {
		return mergeBase{}, fmt.Errorf("--against: %w", err)
	}
	return mergeBase{tree, ref}, nil
}
