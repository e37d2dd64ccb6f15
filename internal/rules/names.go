package rules

// This file names the rule of each finding. The names are stable: users match on them.

// Input.
const (
	WaiverUnused    = "waiver-unused"
	UnreadableInput = "unreadable-input"
	NotAString      = "not-a-string"
	WrongType       = "wrong-type"
	InvalidValue    = "invalid-value"
	MisspeltField   = "misspelt-field"
	UnknownField    = "unknown-field"
	DuplicatePool   = "duplicate-pool"
	PoolName        = "pool-name"
	PoolSize        = "pool-size"
	NotEvaluated    = "not-evaluated"
)

// Labels and taints.
const (
	LabelKey       = "label-key"
	LabelValue     = "label-value"
	LabelRole      = "label-role"
	LabelOwned     = "label-owned"
	LabelReserved  = "label-reserved"
	LabelNoRoute   = "label-no-route"
	RoleName       = "role-name"
	RoleDuplicate  = "role-duplicate"
	TaintKey       = "taint-key"
	TaintValue     = "taint-value"
	TaintEffect    = "taint-effect"
	TaintDuplicate = "taint-duplicate"
	TaintReserved  = "taint-reserved"
	TaintTimeAdded = "taint-time-added"
	TooMany        = "too-many"
	GPU            = "gpu"
	BackendLimit   = "backend-limit"
	BaseConflict   = "base-conflict"
	PolicyOption   = "policy-option"
)

// Rollouts and Cluster API.
const (
	LabelReplacesNodes    = "label-replaces-nodes"
	TemplateNameUnchanged = "template-name-unchanged"
	LabelWrongRoute       = "label-wrong-route"
	TalosNodeTaints       = "talos-node-taints"
	TaintsOverridden      = "taints-overridden"
	EditRefused           = "edit-refused"
	ReferenceMissing      = "reference-missing"
	NodesRemoved          = "nodes-removed"
	VersionSkew           = "version-skew"
	SelectorChanged       = "selector-changed"
	FeatureGate           = "feature-gate"
	TaintNotPropagated    = "taint-not-propagated"
	ChangeCause           = "change-cause"
	ClassRollout          = "class-rollout"
	DefaultPending        = "default-pending"
	ControlPlaneChanged   = "control-plane-changed"
	AnnotationMismatch    = "annotation-mismatch"
)

// Karpenter.
const (
	NodesDrift  = "nodes-drift"
	RolloutHeld = "rollout-held"
)

// CSINode mirrors.
const (
	CSINodeForeignObject        = "csinode-foreign-object"
	CSINodeMassDelete           = "csinode-mass-delete"
	CSINodeMirrorTerminating    = "csinode-mirror-terminating"
	CSINodeNameTooLong          = "csinode-name-too-long"
	CSINodeNoNodes              = "csinode-no-nodes"
	CSINodeNoSource             = "csinode-no-source"
	CSINodeNodeMismatch         = "csinode-node-mismatch"
	CSINodeTopologyLabelMissing = "csinode-topology-label-missing"
	CSINodeUnreadable           = "csinode-unreadable"
	CSINodeWriteFailed          = "csinode-write-failed"
)

// Fields. The other rules are ssa's reasons.
const (
	MigrationFailed = "migration-failed"
)

// The rehearsal of a rollout.
const (
	RolloutBlocked      = "rollout-blocked"
	RolloutSurge        = "rollout-surge"
	WorkloadInterrupted = "workload-interrupted"
	VolumeLost          = "volume-lost"
	PodNotRecreated     = "pod-not-recreated"
	DrainLoop           = "drain-loop"
)

// Workloads.
const (
	DaemonExcluded        = "daemon-excluded"
	DaemonStranded        = "daemon-stranded"
	WorkloadStranded      = "workload-stranded"
	WorkloadUnschedulable = "workload-unschedulable"
	TolerationExpires     = "toleration-expires"
	WorkloadLastResort    = "workload-last-resort"
	PreferenceLost        = "preference-lost"
	ReplicasUnplaced      = "replicas-unplaced"
	ScaleFromZero         = "scale-from-zero"
	GPUUnavailable        = "gpu-unavailable"
	WorkloadInvalid       = "workload-invalid"
	DuplicateWorkload     = "duplicate-workload"
)
