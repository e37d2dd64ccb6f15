.PHONY: clusterapi-differential

clusterapi-differential: ## Compare plan with Cluster API's controllers on the recorded edits and on EDITS random edits (300), from SEED
	@hack/tools.sh test
	GOGC=400 go test ./internal/e2e/clusterapi -run '^TestPlanAgreesWithTheControllers$$' -count=1 -v -timeout 3h \
		-clusterapi.recorded -clusterapi.edits $(or $(EDITS),300) -clusterapi.seed $(or $(SEED),0)
