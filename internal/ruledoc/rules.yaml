# What "nodekit explain" prints. After an edit, "make generate" rewrites docs/rules.md.
- title: Input
  page: inputs.md
  rules:
    - name: unreadable-input
      severity: error
      severityDetail: exit code 2
      meaning: A file cannot be read or parsed, is past a limit, or holds no pool.
      fix: Correct the line named.
    - name: policy-option
      severity: error
      severityDetail: exit code 2
      meaning: A pattern or key in the policy's options is invalid.
      fix: Correct it.
    - name: not-a-string
      severity: error
      meaning: Helm and kubectl read an unquoted `on`, `1.10` or `010` as `true`, `1.1` or `8`.
      fix: Quote it.
    - name: wrong-type
      severity: error
      meaning: A field has the wrong shape, such as `labels` as a list.
      fix: Write it as shown.
    - name: invalid-value
      severity: error
      severityDetail: warning if it may still work
      meaning: A value is out of range, or the platform cannot use it.
      fix: Correct it.
    - name: misspelt-field
      severity: error
      meaning: A field is near a known one, and would be ignored.
      fix: Correct the name.
    - name: unknown-field
      severity: note
      severityDetail: warning in a NodePool; error in a taint, a GPU, beside `spec`, or for a Cozystack key with a leading `_`
      meaning: The field is not known, so it is not checked.
      fix: Remove or indent it, unless your chart has it.
    - name: duplicate-pool
      severity: error
      severityDetail: warning in BEFORE
      meaning: Two documents define one pool. A `Kubernetes` object without node groups defines `md0`.
      fix: Remove or rename one.
    - name: pool-name
      severity: error
      meaning: The name is missing, too long, or not `<cluster>-<pool>`.
      fix: Rename the pool, or set `cluster`.
    - name: pool-size
      severity: error
      severityDetail: warning where no size is needed, and for a NodePool that can launch no node
      meaning: A node's size is incomplete, unknown or too small.
      fix: Give `resources`, `allocatable`, `--instance-types` or capacity annotations.
    - name: not-evaluated
      severity: note
      severityDetail: warning if it could affect the result
      meaning: Something was skipped or assumed, because the input does not show it.
      fix: Add what is missing, or check it yourself.
    - name: waiver-unused
      severity: note
      meaning: A waiver in `nodekit.yaml` matches no finding.
      fix: Remove or correct it.

- title: Labels and taints
  page: pools.md
  severity: error
  rules:
    - name: label-key
      meaning: Kubernetes rejects the key.
      fix: Use up to 63 letters, digits, `-`, `_` and `.`, after an optional lower-case domain and `/`.
    - name: label-value
      meaning: Kubernetes rejects the value.
      fix: Use up to 63 letters, digits, `-`, `_` and `.`, alphanumeric at each end.
    - name: label-role
      meaning: The key is a role, and a kubelet given one does not start.
      fix: Move it to `roles`.
    - name: label-owned
      severity: error
      severityDetail: warning in a bootstrap template other than kubeadm's or Talos'
      meaning: Another component writes the key.
      fix: Remove it, or pass `--allow-key`.
    - name: label-reserved
      meaning: Your policy, or Karpenter, reserves the key.
      fix: Use another.
    - name: label-no-route
      meaning: The kubelet refuses the key, and Cluster API does not sync it.
      fix: Use `node-restriction.kubernetes.io/`, or your own domain.
    - name: label-wrong-route
      severity: error
      severityDetail: warning if the kubelet accepts the label
      meaning: >-
        The kubelet is given a label that only Cluster API may set. Or a label or taint reaches no Node: it is unsynced
        on the Machine, on the MachineDeployment itself, under `initConfiguration`, or in a config that a managed pool ignores.
      fix: Move it as shown.
    - name: label-replaces-nodes
      severity: note
      meaning: A bootstrap label is edited.
      fix: Use a `node-restriction.kubernetes.io/` key, which changes in place.
    - name: role-name
      meaning: The role cannot be part of a label key.
      fix: Write it as a non-empty label value.
    - name: role-duplicate
      meaning: A role is listed twice.
      fix: Remove one.
    - name: taint-key
      meaning: Kubernetes rejects the key.
      fix: Write it as a label key.
    - name: taint-value
      meaning: Kubernetes rejects the value.
      fix: Write it as a label value.
    - name: taint-effect
      meaning: The effect is missing or unknown.
      fix: Write `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    - name: taint-duplicate
      meaning: Two taints share a key and effect, so the Node is refused.
      fix: Remove one.
    - name: taint-reserved
      severity: error
      severityDetail: warning if it works on a MachineDeployment
      meaning: The key belongs to Kubernetes, Cluster API or the autoscaler, or your policy reserves it.
      fix: Use your own domain, or pass `--allow-key`.
    - name: taint-time-added
      meaning: A taint given in Go has `TimeAdded`, which the kubelet refuses.
      fix: Clear it.
    - name: talos-node-taints
      meaning: A worker has `machine.nodeTaints` before Talos 1.14, and so gets neither taints nor labels.
      fix: Use the kubelet's `registerWithTaints`.
    - name: taints-overridden
      meaning: A `register-with-taints` argument replaces the config's taints.
      fix: Keep only the list.
    - name: too-many
      meaning: There are over 100 roles, labels or taints.
      fix: Remove some.
    - name: gpu
      meaning: The GPU count is negative, or the type is no extended resource.
      fix: Give the resource that pods request.
    - name: backend-limit
      severity: error
      severityDetail: note or warning for a Talos 1.14 document
      meaning: >-
        The labels exceed a v1beta2 kubeadm argument's 1,024 bytes, `render` has no backend for the pool, or a document
        needs a newer Talos provider.
      fix: Shorten the labels or use synced keys; pass `--os`.
    - name: base-conflict
      meaning: The config given to `render --base` is invalid, or would keep the labels or taints from the Node.
      fix: Change it as shown.

- title: Pool edits
  page: plan.md
  rules:
    - name: edit-refused
      severity: error
      severityDetail: warning or note where it is not certain
      meaning: The platform's schema, webhook or chart refuses the object or the edit, or a class's patch fails.
      fix: Correct the field; if it is immutable, make a new object.
    - name: template-name-unchanged
      severity: error
      severityDetail: warning on a Cozystack pool or a topology's MachinePool
      meaning: A template is edited but keeps its name, so no node is replaced, or the edit is refused.
      fix: Rename it. In Cozystack, change a bootstrap label or taint with it.
    - name: reference-missing
      severity: error
      severityDetail: warning for a cluster, or its control plane or infrastructure
      meaning: A pool's template, class or cluster is in BEFORE and not in AFTER.
      fix: Add it, or correct the name.
    - name: version-skew
      severity: error
      severityDetail: warning unless the edit creates such workers
      meaning: Workers of that minor version cannot join the control plane.
      fix: Upgrade the control plane first, and then bring the pool to its minor version.
    - name: selector-changed
      severity: error
      meaning: The new selector no longer matches the pool's Machines, which keep running unmanaged.
      fix: Label them first.
    - name: nodes-removed
      severity: warning
      meaning: The pool's size falls below the nodes that it has.
      fix: Check that the other nodes have room for the pods.
    - name: annotation-mismatch
      severity: warning
      meaning: The autoscaler's annotations differ from the nodes, promise too much, or have an item that it drops.
      fix: Set them as shown.
    - name: feature-gate
      severity: warning
      meaning: Template taints need `MachineTaintPropagation`.
      fix: Turn it on.
    - name: taint-not-propagated
      severity: warning
      meaning: An edit to an `OnInitialization` taint reaches no running Node.
      fix: Use `Always`.
    - name: default-pending
      severity: warning
      meaning: A Cluster keeps a variable's old default until some later edit.
      fix: Set the variable.
    - name: change-cause
      severity: note
      meaning: Names the variable or patch that changes a pool's template.
    - name: class-rollout
      severity: note
      meaning: Counts the pools and clusters that a ClusterClass edit replaces.
    - name: control-plane-changed
      severity: note
      meaning: The control plane changes too, which is not simulated.
    - name: nodes-drift
      severity: note
      meaning: Says which of a Karpenter NodePool's nodes drift, or why all do.

- title: Rollouts
  page: rollouts.md
  rules:
    - name: rollout-blocked
      severity: error
      severityDetail: warning if it depends on placement or order, or if the wait may end
      meaning: >-
        A node's drain hangs. A PodDisruptionBudget allows no eviction even with all pods ready, two budgets select one pod,
        the drain waits for a pod that never finishes, or the other nodes cannot hold the pods that a budget needs.
        Karpenter also stops at `do-not-disrupt`, at its limits, and for a pod with no other node. A timeout, a Job's
        end, a HorizontalPodAutoscaler or the budget's owner may end the wait.
      fix: "Loosen the budget, add a replica, raise `maxSurge`, or set `nodeTaintsPolicy: Honor` on a topology spread."
    - name: rollout-held
      severity: warning
      meaning: Nodes are out of date, but a pause, OnDelete, a future date or a Karpenter budget of 0 keeps them for now.
      fix: Remove that, unless you mean to wait.
    - name: rollout-surge
      severity: note
      meaning: Several extra machines are needed at once, or an extra GPU.
      fix: Check the quota.
    - name: workload-interrupted
      severity: warning
      severityDetail: note for a single replica with a node to go to
      meaning: All of a workload's pods can be down at once.
      fix: Add a PodDisruptionBudget or a replica, or raise `maxSurge`.
    - name: volume-lost
      severity: error
      severityDetail: warning if the node may stay
      meaning: A local volume's data is deleted with its node. Without Nodes, it is assumed to be on a pool that its pod fits.
      fix: Move the data first.
    - name: pod-not-recreated
      severity: warning
      meaning: A pod without a controller is evicted, and nothing recreates it.
      fix: Run it from a Deployment or Job.
    - name: drain-loop
      severity: warning
      meaning: A pod tolerates the cordon or sets `nodeName`, so it can come back to the node being drained.
      fix: Tolerate taints by key, and remove `nodeName`.

- title: Workloads
  page: workloads.md
  severity: warning
  rules:
    - name: workload-stranded
      severity: error
      severityDetail: warning if it has no pods, or may fit a pool that is not fully known
      meaning: A workload had a pool, and now none fits it or can attach its volume, so its pods stay Pending.
      fix: Keep a pool that fits, or change the workload too.
    - name: workload-unschedulable
      meaning: >-
        The nodes change, and the workload fits no pool on either side, so it was not judged. One that selects the
        control plane is left out.
      fix: Add its pool to the input, or pass `--workloads-before`.
    - name: replicas-unplaced
      severity: warning
      severityDetail: error if none fits
      meaning: With all workloads packed together, fewer of its replicas fit.
      fix: Raise the maximum size, or loosen its spread or affinity.
    - name: daemon-excluded
      severity: warning
      severityDetail: error if the pool loses its GPUs
      meaning: >-
        A DaemonSet can no longer run on a pool, by taint, label or size. Also reported when its selector newly matches
        a pool, and a taint or the node's size keeps it out.
      fix: Add the toleration shown, or keep the label.
    - name: daemon-stranded
      meaning: >-
        Every pool that a DaemonSet ran on is deleted or has a maximum of 0. One that ran only on NVIDIA GPU pools may go
        with them.
      fix: Let it run on another pool.
    - name: gpu-unavailable
      meaning: A pool's GPUs have no device plugin or driver.
      fix: Let that DaemonSet run there.
    - name: toleration-expires
      meaning: Pods tolerate a new NoExecute taint only for `tolerationSeconds`.
      fix: Remove the time limit, or use NoSchedule.
    - name: workload-last-resort
      meaning: A workload now fits only pools with a PreferNoSchedule taint.
      fix: Tolerate it, if that is meant.
    - name: preference-lost
      meaning: A workload's best pool meets less of its preferences, by weight.
      fix: Update the preference, or keep the label.
    - name: scale-from-zero
      meaning: >-
        A workload fits only pools with a minimum of 0, and their annotations tell the autoscaler that it does not. Or
        they lack a taint, so it would start a useless node.
      fix: Complete the annotations, or keep one node.
    - name: workload-invalid
      severity: error
      severityDetail: note in `plan`
      meaning: The API server would refuse a scheduling field, so the pods count as unplaced.
      fix: Correct the field.
    - name: duplicate-workload
      severity: warning
      severityDetail: note in `plan`
      meaning: One object is given twice, with differences; `plan` judges each.
      fix: Remove one.

- title: Field ownership
  page: fields.md
  severity: warning
  rules:
    - name: stuck-field
      meaning: An Update entry shares an applier's field, so the applier cannot remove it.
      fix: Migrate from that entry.
    - name: foreign-marker
      meaning: Another manager owns a map or struct itself, so dropping its content leaves null, which a custom resource refuses.
      fix: Migrate from that entry.
    - name: self-conflict
      meaning: One name's Apply and Update entries conflict.
      fix: Migrate from the name to itself.
    - name: anonymous-owner
      meaning: "`before-first-apply` or `ancient-changes` owns fields."
      fix: Migrate; `selective` always takes fields from them.
    - name: orphan-at-risk
      meaning: Fields with no owner are deleted when an applier drops its last field beside them.
      fix: Unless they are defaults, have their writer apply them.
    - name: blocking-default
      meaning: Nobody owns a defaulted `rollingUpdate`, so no apply removes it, and `Recreate` or `OnDelete` is refused.
      fix: "Apply once with `rollingUpdate: {}`, then with the new type alone. `UpdateSpec` does this itself."
    - name: foreign-field-in-item
      meaning: A field is inside a list item that another manager can remove, and goes with it.
    - name: other-version
      meaning: An entry is at another API version, and `whole` drops it.
      fix: Use `selective`.
    - name: removed-version
      meaning: An entry at a removed API version is relabelled.
    - name: rebuilt
      meaning: The server had no entries, and they are made anew.
      fix: Find what erased them.
    - name: offline-rule
      meaning: There was no dry run, so the plan is less exact.
      fix: Review the plan, or grant `create` so that the dry run works.
    - name: source-keeps-fields
      meaning: "`selective` left spec fields with the old name."
      fix: If they are yours, migrate with the manifest that you really wrote.
    - name: lifetime-fields
      meaning: "`whole` hands finalizers or owner references to an applier."
      fix: Use `selective`.
    - name: no-source
      meaning: No entry has a `--from` name.
      fix: Check the spelling, unless it is migrated already.
    - name: not-triggered
      meaning: "`orphan` left the object alone: the new manager does not own the trigger label, or created the object."
    - name: field-kept
      meaning: "`UpdateSpec` left fields out, but another owner keeps them."
      fix: Have that owner drop them.
    - name: fallback-strategy
      meaning: The last-written object is unknown, so `Options.Fallback` was used.
      fix: Pass that object.
    - name: ignored-metadata
      meaning: The object lacks desired finalizers or owner references, which only `Create` writes.
      fix: Patch them yourself.
    - name: other-owner
      meaning: "`Create` met another owner's object."
      fix: Choose another name.
    - name: migration-failed
      severity: error
      meaning: The object could not be migrated.
      fix: Remove the cause, and run it again.

- title: CSINodes
  page: csinode.md
  severity: error
  rules:
    - name: csinode-node-mismatch
      meaning: A virtual Node has a wrong or missing label, so its mirror is left as it is.
      fix: Correct the label.
    - name: csinode-foreign-object
      meaning: A CSINode without the Node's four labels has the mirror's name.
      fix: Delete it if nothing needs it.
    - name: csinode-mirror-terminating
      meaning: The mirror was deleted and has a finalizer.
      fix: Wait; it is created again.
    - name: csinode-mass-delete
      meaning: Too many sources are missing, so their mirrors are kept.
      fix: Check the physical cluster, or pass `--allow-mass-delete`.
    - name: csinode-write-failed
      meaning: A write failed, or the pass ended before it.
      fix: See the server's message.
    - name: csinode-unreadable
      meaning: A read that confirms a change failed.
      fix: See the server's message.
    - name: csinode-name-too-long
      severity: warning
      meaning: A physical node's name has over 63 bytes, so no label can hold it.
      fix: Rename it, or use `csinode.NewIdentity`.
    - name: csinode-topology-label-missing
      severity: warning
      meaning: A virtual Node lacks a label that a topology key names, so provisioning fails.
      fix: Copy it from the physical Node.
    - name: csinode-no-nodes
      severity: warning
      meaning: No Node has this binding's label.
      fix: Check `--binding`.
    - name: csinode-no-source
      severity: note
      meaning: The physical node has no CSINode, as while its kubelet starts.
