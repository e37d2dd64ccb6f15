package syncer

import (
	"cmp"
	"log/slog"
	"sync/atomic"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"

	"github.com/nodekit/nodekit/csinode"
)

// Options adjusts a [Syncer]. The zero value is the default.
type Options struct {
	// Workers is the number of mirrors handled at once. The default is 1.
	// However many there are, drivers are replaced on one node at a time.
	Workers int
	// Resync is how often every mirror is compared again, from the caches.
	// The default is 300 seconds.
	Resync time.Duration
	// RequestTimeout bounds each request, and the wait for a watch to start.
	// The default is 30 seconds.
	RequestTimeout time.Duration

	// MaxMissingSources is how many virtual Nodes may lack a source before
	// [ErrMassDelete] keeps their mirrors. The default is half of the Nodes and at
	// least 3, but not all of them when there are several.
	MaxMissingSources int
	// AllowMassDelete turns that guard off.
	AllowMassDelete bool
	// DeleteDelay is how long a running Syncer keeps a mirror whose source is gone.
	// It gives the guard time to count all of a burst of deletions, and a kubelet time
	// to create its CSINode again. The default is 2 seconds.
	DeleteDelay time.Duration

	// Logger receives writes and failures. The default is [slog.Default].
	Logger *slog.Logger
	// OnResult, if set, is called after each attempt on one mirror, from several
	// goroutines at once. It must not block.
	OnResult func(Result)
}

// Result is the outcome for one mirror.
type Result struct {
	// Plan is the last one made. It shares memory with the caches: do not change it.
	Plan csinode.Plan
	// Applied are the steps that were written.
	Applied []csinode.Step
	// Unconfirmed says that a write failed in a way that leaves open whether it was
	// stored, as when its reply is lost. Applied may then lack a step.
	Unconfirmed bool
	// Err says why the mirror is not in step, naming cluster, object and cause.
	Err error

	reply *storagev1.CSINode // to the plan's last create or update
}

// Syncer mirrors the CSINodes of one binding. It is safe for concurrent use.
type Syncer struct {
	physical, virtual kubernetes.Interface
	id                *csinode.Identity
	opts              Options
	log               *slog.Logger

	writer   csinode.Client
	gate     *csinode.Gate
	mirrors  stateStore
	counters counters

	started    atomic.Bool
	controller atomic.Pointer[controller] // set while Start runs
}

// New returns a Syncer, or every fault in its arguments. It sends no request.
func New(physical, virtual kubernetes.Interface, id *csinode.Identity, opts Options) (*Syncer, field.ErrorList) {
	var errs field.ErrorList
	required := func(name string, given bool) {
		if !given {
			errs = append(errs, field.Required(field.NewPath(name), ""))
		}
	}
	required("physical", physical != nil)
	required("virtual", virtual != nil)
	required("id", id != nil)
	notNegative := func(name string, value int64, shown any) {
		if value < 0 {
			errs = append(errs, field.Invalid(field.NewPath(name), shown, "must not be negative"))
		}
	}
	notNegative("Workers", int64(opts.Workers), opts.Workers)
	notNegative("Resync", int64(opts.Resync), opts.Resync.String())
	notNegative("RequestTimeout", int64(opts.RequestTimeout), opts.RequestTimeout.String())
	notNegative("MaxMissingSources", int64(opts.MaxMissingSources), opts.MaxMissingSources)
	notNegative("DeleteDelay", int64(opts.DeleteDelay), opts.DeleteDelay.String())
	if len(errs) > 0 {
		return nil, errs
	}
	opts.Workers = cmp.Or(opts.Workers, 1)
	opts.Resync = cmp.Or(opts.Resync, 300*time.Second)
	opts.RequestTimeout = cmp.Or(opts.RequestTimeout, 30*time.Second)
	opts.DeleteDelay = cmp.Or(opts.DeleteDelay, 2*time.Second)
	return &Syncer{
		physical: physical,
		virtual:  virtual,
		id:       id,
		opts:     opts,
		log:      cmp.Or(opts.Logger, slog.Default()),
		writer:   timedClient{virtual.StorageV1().CSINodes(), opts.RequestTimeout},
		gate:     csinode.NewGate(),
		counters: counters{Totals: Totals{Steps: map[csinode.Action]int{}}},
	}, nil
}
