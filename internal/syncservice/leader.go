package syncservice

import (
	"context"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// The same as kube-controller-manager's.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// whileLeading runs the syncer once this process holds the lease. The lease is
// renewed until the syncer has finished its last replacement, and only then given up.
func (s *service) whileLeading(ctx context.Context, namespace, name string) error {
	client, err := s.virtual.timedClient(renewDeadline / 2)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // only a hint to people; the UUID makes the identity unique
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leaderCtx context.Context) { elected <- leaderCtx },
			OnStoppedLeading: func() {},
			OnNewLeader:      func(string) { s.knowsLeader.Store(true) },
		},
	})
	if err != nil {
		return err
	}

	logger := klog.Background().WithValues("cluster", "virtual")
	election, endElection := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), logger))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(election)
	}()
	defer func() {
		endElection()
		<-ended
		if ctx.Err() != nil && elector.IsLeader() {
			s.release(context.WithoutCancel(ctx), lock)
		}
	}()

	select {
	case <-ctx.Done():
		return nil
	case leaderCtx := <-elected:
		run, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(leaderCtx, stop)()
		if err := s.syncer.Start(run); err != nil || ctx.Err() != nil {
			return err
		}
		return fmt.Errorf("virtual cluster: lost the Lease %s/%s", namespace, name)
	}
}

// release lets the next leader start before the Lease expires. The elector's own ReleaseOnCancel
// would also release after a failed renewal, while the syncer is still writing.
func (s *service) release(ctx context.Context, lock resourcelock.Interface) {
	record, _, err := lock.Get(ctx)
	if err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		err = lock.Update(ctx, *record)
	}
	if err != nil {
		s.log.Warn("Cannot release the Lease", "cluster", "virtual", "lease", lock.Describe(), "err", err)
	}
}
