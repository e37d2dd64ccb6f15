# What kube-apiserver and the disruption controller of Kubernetes 1.34.3 answered. No evicted pod was re-created.
# Unless a case says otherwise, a ReplicaSet wants and has three ready pods, and each budget selects them.
# status: each budget's expectedPods, currentHealthy, desiredHealthy and disruptionsAllowed, before any eviction.
# answers: the HTTP status for each pod in turn; 0 for a pod that was not tried.
minAvailable-0-of-2: {pods: [Ready, Ready], budgets: [{minAvailable: 0}], status: [[2, 2, 0, 2]], answers: [201, 201]}
minAvailable-1-of-1: {pods: [Ready], budgets: [{minAvailable: 1}], status: [[1, 1, 1, 0]], answers: [429]}
minAvailable-1-of-3: {budgets: [{minAvailable: 1}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-2-of-3: {budgets: [{minAvailable: 2}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
minAvailable-3-of-3: {budgets: [{minAvailable: 3}], status: [[3, 3, 3, 0]], answers: [429, 429, 429]}
minAvailable-4-of-3: {budgets: [{minAvailable: 4}], status: [[3, 3, 4, 0]], answers: [429, 429, 429]}
minAvailable-0%-of-2: {pods: [Ready, Ready], budgets: [{minAvailable: 0%}], status: [[2, 2, 0, 2]], answers: [201, 201]}
minAvailable-1%-of-1: {pods: [Ready], budgets: [{minAvailable: 1%}], status: [[1, 1, 1, 0]], answers: [429]}
minAvailable-50%-of-1: {pods: [Ready], budgets: [{minAvailable: 50%}], status: [[1, 1, 1, 0]], answers: [429]}
minAvailable-50%-of-3: {budgets: [{minAvailable: 50%}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
minAvailable-50%-of-4: {pods: [Ready, Ready, Ready, Ready], budgets: [{minAvailable: 50%}], status: [[4, 4, 2, 2]], answers: [201, 201, 429, 429]}
minAvailable-34%-of-3: {budgets: [{minAvailable: 34%}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
minAvailable-33%-of-3: {budgets: [{minAvailable: 33%}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-67%-of-3: {budgets: [{minAvailable: 67%}], status: [[3, 3, 3, 0]], answers: [429, 429, 429]}
minAvailable-90%-of-5: {pods: [Ready, Ready, Ready, Ready, Ready], budgets: [{minAvailable: 90%}], status: [[5, 5, 5, 0]], answers: [429, 429, 429, 429, 429]}
minAvailable-100%-of-3: {budgets: [{minAvailable: 100%}], status: [[3, 3, 3, 0]], answers: [429, 429, 429]}
maxUnavailable-0-of-3: {budgets: [{maxUnavailable: 0}], status: [[3, 3, 3, 0]], answers: [429, 429, 429]}
maxUnavailable-1-of-1: {pods: [Ready], budgets: [{maxUnavailable: 1}], status: [[1, 1, 0, 1]], answers: [201]}
maxUnavailable-1-of-3: {budgets: [{maxUnavailable: 1}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
maxUnavailable-2-of-3: {budgets: [{maxUnavailable: 2}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
maxUnavailable-5-of-3: {budgets: [{maxUnavailable: 5}], status: [[3, 3, 0, 3]], answers: [201, 201, 201]}
maxUnavailable-0%-of-3: {budgets: [{maxUnavailable: 0%}], status: [[3, 3, 3, 0]], answers: [429, 429, 429]}
maxUnavailable-1%-of-3: {budgets: [{maxUnavailable: 1%}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
maxUnavailable-10%-of-1: {pods: [Ready], budgets: [{maxUnavailable: 10%}], status: [[1, 1, 0, 1]], answers: [201]}
maxUnavailable-25%-of-5: {pods: [Ready, Ready, Ready, Ready, Ready], budgets: [{maxUnavailable: 25%}], status: [[5, 5, 3, 2]], answers: [201, 201, 429, 429, 429]}
maxUnavailable-33%-of-3: {budgets: [{maxUnavailable: 33%}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
maxUnavailable-34%-of-3: {budgets: [{maxUnavailable: 34%}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
maxUnavailable-50%-of-3: {budgets: [{maxUnavailable: 50%}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
maxUnavailable-100%-of-3: {budgets: [{maxUnavailable: 100%}], status: [[3, 3, 0, 3]], answers: [201, 201, 201]}
no-budget: {pods: [Ready, Ready], budgets: [], status: [], answers: [201, 201]}
neither-field: {budgets: [{}], status: [[0, 3, 0, 0]], answers: [429, 429, 429]}
minAvailable-1-owner-None: {owner: none, budgets: [{minAvailable: 1}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-1-owner-Job: {owner: Job, budgets: [{minAvailable: 1}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-1-owner-DaemonSet: {owner: DaemonSet, budgets: [{minAvailable: 1}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-1-owner-StatefulSet: {owner: StatefulSet, budgets: [{minAvailable: 1}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-1-owner-Deployment: {owner: Deployment, budgets: [{minAvailable: 1}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-1-owner-MissingReplicaSet: {owner: MissingReplicaSet, budgets: [{minAvailable: 1}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-1-replicas-5-pods-3: {replicas: 5, budgets: [{minAvailable: 1}], status: [[3, 3, 1, 2]], answers: [201, 201, 429]}
minAvailable-50%-owner-None: {owner: none, budgets: [{minAvailable: 50%}], status: [[0, 3, 0, 0]], answers: [429, 429, 429]}
minAvailable-50%-owner-Job: {owner: Job, budgets: [{minAvailable: 50%}], syncFailed: true, answers: [429, 429, 429]}
minAvailable-50%-owner-DaemonSet: {owner: DaemonSet, budgets: [{minAvailable: 50%}], syncFailed: true, answers: [429, 429, 429]}
minAvailable-50%-owner-StatefulSet: {owner: StatefulSet, budgets: [{minAvailable: 50%}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
minAvailable-50%-owner-Deployment: {owner: Deployment, budgets: [{minAvailable: 50%}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
minAvailable-50%-owner-MissingReplicaSet: {owner: MissingReplicaSet, budgets: [{minAvailable: 50%}], syncFailed: true, answers: [429, 429, 429]}
minAvailable-50%-replicas-5-pods-3: {replicas: 5, budgets: [{minAvailable: 50%}], status: [[5, 3, 3, 0]], answers: [429, 429, 429]}
maxUnavailable-1-owner-None: {owner: none, budgets: [{maxUnavailable: 1}], status: [[0, 3, 0, 0]], answers: [429, 429, 429]}
maxUnavailable-1-owner-Job: {owner: Job, budgets: [{maxUnavailable: 1}], syncFailed: true, answers: [429, 429, 429]}
maxUnavailable-1-owner-DaemonSet: {owner: DaemonSet, budgets: [{maxUnavailable: 1}], syncFailed: true, answers: [429, 429, 429]}
maxUnavailable-1-owner-StatefulSet: {owner: StatefulSet, budgets: [{maxUnavailable: 1}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
maxUnavailable-1-owner-Deployment: {owner: Deployment, budgets: [{maxUnavailable: 1}], status: [[3, 3, 2, 1]], answers: [201, 429, 429]}
maxUnavailable-1-owner-MissingReplicaSet: {owner: MissingReplicaSet, budgets: [{maxUnavailable: 1}], syncFailed: true, answers: [429, 429, 429]}
maxUnavailable-1-replicas-5-pods-3: {replicas: 5, budgets: [{maxUnavailable: 1}], status: [[5, 3, 4, 0]], answers: [429, 429, 429]}
maxUnavailable-1-replicas-2-pods-3: {replicas: 2, budgets: [{maxUnavailable: 1}], status: [[2, 3, 1, 2]], answers: [201, 201, 429]}
maxUnavailable-1-owned-and-bare: {pods: [Ready, Ready, Ready/bare, Ready/bare], replicas: 2, budgets: [{maxUnavailable: 1}], status: [[2, 4, 1, 3]], answers: [201, 201, 429, 429]}
two-budgets-both-allow: {budgets: [{minAvailable: 0}, {maxUnavailable: 3}], status: [[3, 3, 0, 3], [3, 3, 0, 3]], answers: [500, 500, 500]}
two-budgets-pending-pod: {pods: [Pending, Ready, Ready], budgets: [{minAvailable: 0}, {maxUnavailable: 3}], status: [[3, 2, 0, 2], [3, 2, 0, 2]], answers: [201]}
two-budgets-unready-always-allow: {pods: [NotReady, Ready, Ready], budgets: [{minAvailable: 0, unhealthyPodEvictionPolicy: AlwaysAllow}, {minAvailable: 0, unhealthyPodEvictionPolicy: AlwaysAllow}], status: [[3, 2, 0, 2], [3, 2, 0, 2]], answers: [500]}
selector-empty: {pods: [Ready, Ready], budgets: [{selector: {}, maxUnavailable: 0}], status: [[2, 2, 2, 0]], answers: [429, 429]}
selector-empty-matchLabels: {pods: [Ready, Ready], budgets: [{selector: {matchLabels: {}}, maxUnavailable: 0}], status: [[2, 2, 2, 0]], answers: [429, 429]}
selector-null: {pods: [Ready, Ready], budgets: [{maxUnavailable: 0, selector: null}], status: [[0, 0, 0, 0]], answers: [201, 201]}
selector-other: {pods: [Ready, Ready], budgets: [{selector: {matchLabels: {app: b}}, maxUnavailable: 0}], status: [[0, 0, 0, 0]], answers: [201, 201]}
selector-empty-and-specific: {pods: [Ready, Ready], budgets: [{selector: {}, maxUnavailable: 2}, {maxUnavailable: 2}], status: [[2, 2, 0, 2], [2, 2, 0, 2]], answers: [500, 500]}
unready-budget-met-None: {pods: [NotReady, Ready, Ready], budgets: [{minAvailable: 2}], status: [[3, 2, 2, 0]], answers: [201, 429, 429]}
unready-budget-broken-None: {pods: [NotReady, NotReady, Ready], budgets: [{minAvailable: 2}], status: [[3, 1, 2, 0]], answers: [429, 0, 429]}
unready-budget-met-IfHealthyBudget: {pods: [NotReady, Ready, Ready], budgets: [{minAvailable: 2, unhealthyPodEvictionPolicy: IfHealthyBudget}], status: [[3, 2, 2, 0]], answers: [201, 429, 429]}
unready-budget-broken-IfHealthyBudget: {pods: [NotReady, NotReady, Ready], budgets: [{minAvailable: 2, unhealthyPodEvictionPolicy: IfHealthyBudget}], status: [[3, 1, 2, 0]], answers: [429, 0, 429]}
unready-budget-met-AlwaysAllow: {pods: [NotReady, Ready, Ready], budgets: [{minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow}], status: [[3, 2, 2, 0]], answers: [201, 429, 429]}
unready-budget-broken-AlwaysAllow: {pods: [NotReady, NotReady, Ready], budgets: [{minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow}], status: [[3, 1, 2, 0]], answers: [201, 0, 429]}
unready-only-pod-maxUnavailable-1: {pods: [NotReady], budgets: [{maxUnavailable: 1}], status: [[1, 0, 0, 0]], answers: [429]}
unready-only-pod-minAvailable-0: {pods: [NotReady], budgets: [{minAvailable: 0}], status: [[1, 0, 0, 0]], answers: [429]}
Pending-pod-maxUnavailable-0: {pods: [Pending, Ready, Ready], budgets: [{maxUnavailable: 0}], status: [[3, 2, 3, 0]], answers: [201, 429]}
Succeeded-pod-maxUnavailable-0: {pods: [Succeeded, Ready, Ready], budgets: [{maxUnavailable: 0}], status: [[3, 2, 3, 0]], answers: [201, 429]}
Failed-pod-maxUnavailable-0: {pods: [Failed, Ready, Ready], budgets: [{maxUnavailable: 0}], status: [[3, 2, 3, 0]], answers: [201, 429]}
Terminating-pod-maxUnavailable-0: {pods: [Terminating, Ready, Ready], budgets: [{maxUnavailable: 0}], status: [[3, 2, 3, 0]], answers: [201, 429]}
pending-uses-up-maxUnavailable-1: {pods: [Pending, Ready, Ready], budgets: [{maxUnavailable: 1}], status: [[3, 2, 2, 0]], answers: [0, 429]}
terminating-uses-up-maxUnavailable-1: {pods: [Terminating, Ready, Ready], budgets: [{maxUnavailable: 1}], status: [[3, 2, 2, 0]], answers: [0, 429]}
both-fields: {pods: [Ready, Ready], budgets: [{maxUnavailable: 1, minAvailable: 1}], invalid: true}
over-100-percent: {pods: [Ready, Ready], budgets: [{minAvailable: 150%}], invalid: true}
