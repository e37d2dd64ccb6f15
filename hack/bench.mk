.PHONY: bench bench-smoke

bench: ## compare the scheduling engine with Karpenter (some minutes); LOADS=folder, ALONE=1 for our side only
	cd bench && go run . $(if $(LOADS),-loads "$(abspath $(LOADS))") $(if $(ALONE),-alone) $(BENCHFLAGS)

bench-smoke: ## the same comparison, once, at the smallest sizes
	cd bench && go run . -smoke
