.PHONY: differential-scheduling

differential-scheduling: ## Put 20,000 generated pods to the engine and to a real kube-scheduler
	CI=true NODEKIT_SEED=1000 NODEKIT_SCENARIOS=152 NODEKIT_PODS=132 \
		go test ./internal/e2e/scheduling -count=1 -timeout=2h -v -run 'RealCluster/feasible'
