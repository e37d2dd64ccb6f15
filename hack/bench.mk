.PHONY: bench bench-smoke

bench: ## compare the scheduling engine with Karpenter (some minutes); LOADS=folder, ALONE=1 for our side only
	cd bench && go run . $(if $(LOADS),-loads "$(abspath $(LOADS))") $(if $(ALONE),-alone) $(BENCHFLAGS)

bench-smoke: ## the same comparison, once, at the smallest sizes
	cd bench && go run . -smoke

.PHONY: karpenter-check

karpenter-check: ## have Karpenter's controllers and scheduler judge generated NodePools; EDITS=2000 for a long run
	cd bench && go test . $(if $(EDITS),-v -edits $(EDITS) -nodepools $(EDITS))
