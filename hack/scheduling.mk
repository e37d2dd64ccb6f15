.PHONY: differential-scheduling

differential-scheduling: ## Compare the engine with a real kube-scheduler on 20,000 generated pods
	CI=true NODEKIT_SEED=1000 NODEKIT_SCENARIOS=152 NODEKIT_PODS=132 \
		go test ./internal/e2e/scheduling -count=1 -timeout=2h -v -run 'RealCluster/feasible'
